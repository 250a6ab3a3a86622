"""Name the built-in S-boxes, boards and simulators."""

from __future__ import annotations

from argparse import ArgumentParser

SUMMARY = "what is built in"


def add_arguments(parser: ArgumentParser) -> None:
    """It has no flags of its own."""
