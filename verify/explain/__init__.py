"""Verdicts and counterexamples in a designer's terms."""
