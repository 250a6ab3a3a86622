"""Checks on a sample of simulated runs: that a circuit works. They prove nothing."""
