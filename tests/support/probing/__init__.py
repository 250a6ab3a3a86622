"""Slow oracles, and the circuits and mutants that the provers are held to."""
