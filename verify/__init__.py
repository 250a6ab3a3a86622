"""Exact probing checks on netlists and word programs."""
