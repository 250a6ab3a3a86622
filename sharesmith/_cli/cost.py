"""Measure a design: area, delay, energy, cycles and fresh bits; code size and instructions."""

from __future__ import annotations

from argparse import ArgumentParser

SUMMARY = "area, delay, energy, randomness and Cortex-M4 cost of a design"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("design", metavar="DIR", help="a design's folder")
    add_measuring_arguments(parser)


def add_measuring_arguments(parser: ArgumentParser) -> None:
    """Add the flags that `compare` has too."""
    parser.add_argument(
        "--liberty",
        action="append",
        metavar="FILE",
        help="map to this cell library; repeat it for each file, gzipped or not (default: a "
        "generic one for area, and the OSU 0.18 um cells, where installed, for delay and energy)",
    )
    parser.add_argument(
        "--area-only", action="store_true", help="leave out delay and energy, which take longer"
    )
    parser.add_argument(
        "--operations", type=int, metavar="N", help="simulate so many for the energy (default 17)"
    )
    parser.add_argument("--seed", type=int, help="the same seed gives the same result (default 0)")
