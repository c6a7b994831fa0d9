"""Every feature through each interface, on a usual input and on one ten times its size."""
