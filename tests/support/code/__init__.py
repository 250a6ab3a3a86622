"""Helpers for tests of C and of compiled code."""
