"""The devices under test: microcontrollers and FPGAs, and how to program and drive them."""
