"""What all kinds of result share: `Result`, rules, guarantees, decision graphs and exports."""
