"""Threshold implementations: the search for a sharing, and its exact check."""
