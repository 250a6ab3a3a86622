"""What a cipher's description is written with."""
