"""Delay and energy of a mapped netlist, from the tables of its cell library."""
