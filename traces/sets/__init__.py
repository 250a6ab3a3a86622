"""Traces with their labels and data, read in one way whatever the file."""
