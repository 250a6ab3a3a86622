"""Simulated traces of a netlist, and of compiled code."""
