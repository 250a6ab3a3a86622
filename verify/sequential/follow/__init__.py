"""The proof of one run of a netlist, cycle by cycle."""
