"""Small cipher descriptions."""
