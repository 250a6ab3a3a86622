"""The checks of a cipher's core."""
