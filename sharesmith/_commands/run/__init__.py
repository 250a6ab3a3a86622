"""`run`: every step in turn, and the report."""
