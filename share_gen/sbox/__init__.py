"""Unmasked S-boxes: a table, the catalogue, and the reader of users' tables."""
