"""Writes Verilog: an S-box, a guarded layer of them, or a cipher's core."""
