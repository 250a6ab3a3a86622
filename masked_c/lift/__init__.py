"""From a function in an ELF file to a word program, with the places where it leaks."""
