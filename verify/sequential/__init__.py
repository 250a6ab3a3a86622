"""Circuits over time: unrolling, and proofs for every cycle of a circuit with feedback."""
