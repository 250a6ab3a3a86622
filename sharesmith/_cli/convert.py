"""Write a store or any trace file as a .cwp, .trs or .ets, with its data and labels."""

from __future__ import annotations

import argparse

from sharesmith._cli.trace_flags import add_trace_flags

SUMMARY = "write traces for ChipWhisperer, Riscure's or eShard's tools"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a store, a trace file or a folder of them")
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="a new .cwp, .trs or .ets"
    )
    add_trace_flags(parser)
