"""The checks of a netlist: its roles, the ways to drive it, and whether it works."""
