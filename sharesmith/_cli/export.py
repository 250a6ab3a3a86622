"""Synthesise a design, and write the netlist and configuration that SILVER or PROLEAD takes."""

from __future__ import annotations

from argparse import ArgumentParser

from sharesmith._cli.common_flags import add_liberty

SUMMARY = "write a design for SILVER or PROLEAD"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("design", metavar="DIR", help="a design's folder")
    add("--to", metavar="silver|prolead", required=True, help="the tool")
    add("-o", "--output", metavar="DIR", help="where to write (default: DIR/silver or DIR/prolead)")
    add_liberty(parser, "map to this cell library first")
