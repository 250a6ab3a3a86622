"""The proof by induction that a circuit with feedback is first-order secure in every cycle."""
