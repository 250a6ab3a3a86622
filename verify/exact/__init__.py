"""Exact decisions on acyclic circuits, and on states that stay uniform."""
