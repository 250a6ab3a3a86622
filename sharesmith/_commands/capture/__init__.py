"""`capture`: a fixed-vs-random campaign."""
