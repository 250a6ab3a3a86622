"""Sharings by construction, for tables of any width. See docs/constructions.md."""
