"""Sharings by construction, for tables of any width. See docs/methods/constructions.md."""
