"""Reads an S-box table as people have it: text to rows, rows to entries, entries to numbers."""
