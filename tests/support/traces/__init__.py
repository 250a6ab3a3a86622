"""Helpers for tests of traces and their statistics."""
