"""`gen`: from an S-box or a cipher to a design."""
