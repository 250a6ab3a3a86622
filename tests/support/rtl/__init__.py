"""Helpers for tests of Verilog and of netlists."""
