"""From a masked circuit to C, and from any ELF function to a word program."""
