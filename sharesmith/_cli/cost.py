"""Measure a design: area, delay, energy, cycles and fresh bits; code size and instructions."""

from __future__ import annotations

from argparse import ArgumentParser

from sharesmith._cli.common_flags import add_liberty, add_seed

SUMMARY = "area, delay, energy, randomness and Cortex-M4 cost of a design"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("design", metavar="DIR", help="a design's folder")
    add_measuring_arguments(parser)


def add_measuring_arguments(parser: ArgumentParser) -> None:
    """Add the flags that `compare` has too."""
    default = "(default: a generic one for area, and the OSU 0.18 um cells for delay and energy)"
    add_liberty(parser, "map to this cell library", default)
    parser.add_argument(
        "--area-only", action="store_true", help="leave out delay and energy, which take longer"
    )
    parser.add_argument(
        "--operations", type=int, metavar="N", help="simulate so many for the energy (default 17)"
    )
    add_seed(parser)
