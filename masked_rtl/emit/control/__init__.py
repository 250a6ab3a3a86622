"""A core's controller: its states, the cycles that they take, and its Verilog."""
