"""`verify`: a proof, or a counterexample."""
