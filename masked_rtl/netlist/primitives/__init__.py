"""The primitives of Xilinx, iCE40 and ECP5 FPGAs, which a netlist may use with no library."""
