"""Generate a design, prove it, cost it, test it with a control, and write DIR/report.html."""

from __future__ import annotations

from argparse import ArgumentParser

from sharesmith._cli.capture import add_campaign_arguments
from sharesmith._cli.gen import add_design_arguments

SUMMARY = "all of it: from a table to a proof, a TVLA verdict and a report"


def add_arguments(parser: ArgumentParser) -> None:
    add_design_arguments(parser, "a built-in S-box, a table in a file, or a design's folder")
    parser.add_argument(
        "--target",
        action="append",
        help="a simulator or a board; repeat it for several (default: sim-rtl and sim-m4)",
    )
    parser.add_argument(
        "--keep-traces", action="store_true", help="store simulated traces too, under DIR/traces"
    )
    add_campaign_arguments(parser)
