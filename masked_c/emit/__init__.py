"""Writes C: an S-box, a guarded layer of them, or a whole cipher."""
