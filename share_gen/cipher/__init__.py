"""The description language, the program that it records, its model and its masking."""
