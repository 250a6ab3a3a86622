"""A design on an FPGA board: its harness, its mapping to LUTs, their check, and the bitstream."""
