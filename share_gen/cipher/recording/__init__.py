"""Runs a description to record its program, and checks that both mean the same."""
