"""Reads known-answer files, one module for each format."""
