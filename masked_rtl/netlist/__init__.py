"""From any Verilog to a flat gate netlist."""
