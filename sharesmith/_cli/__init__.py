"""The command line: one light module of flags for each command."""
