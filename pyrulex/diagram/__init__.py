"""Binary decision diagrams as results. Prolog builds and queries them; Python holds their nodes."""
