"""The optional readers of VHDL and of full SystemVerilog."""
