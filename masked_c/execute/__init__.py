"""Runs a design's C on real values: on this machine, or in Unicorn."""
