"""Measure a design: area, logic depth, stages and fresh bits; code size and instructions."""

from __future__ import annotations

from argparse import ArgumentParser

SUMMARY = "area, depth, randomness and Cortex-M4 cost of a design"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("design", metavar="DIR", help="a design's folder")
    parser.add_argument(
        "--liberty", metavar="FILE", help="map to this cell library, not to the generic one"
    )
