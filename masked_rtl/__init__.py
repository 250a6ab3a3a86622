"""From a masked circuit to Verilog, and from any Verilog to a gate netlist."""
