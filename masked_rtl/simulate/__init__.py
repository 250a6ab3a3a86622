"""Simulates a netlist bit-parallel, or Verilog under Verilator."""
