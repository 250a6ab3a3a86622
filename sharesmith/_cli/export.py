"""Synthesise a design, and write the netlist and configuration that SILVER or PROLEAD takes."""

from __future__ import annotations

from argparse import ArgumentParser

SUMMARY = "write a design for SILVER or PROLEAD"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("design", metavar="DIR", help="a design's folder")
    parser.add_argument("--to", metavar="silver|prolead", required=True, help="the tool")
    parser.add_argument(
        "-o", "--output", metavar="DIR", help="where to write (default: DIR/silver or DIR/prolead)"
    )
    parser.add_argument(
        "--liberty",
        action="append",
        metavar="FILE",
        help="map to this cell library first; repeat it for each file",
    )
