"""Generate a design, prove it, cost it, test it with a control, and write DIR/report.html."""

from __future__ import annotations

from argparse import ArgumentParser

from sharesmith._cli.capture import add_campaign_arguments
from sharesmith._cli.common_flags import OneOrSeveral
from sharesmith._cli.gen import add_core_arguments, add_design_arguments

SUMMARY = "all of it: from a table or a cipher to a proof, a TVLA verdict and a report"


def add_arguments(parser: ArgumentParser) -> None:
    add_design_arguments(
        parser,
        "a built-in name, a table or a cipher in a file, a design's folder, a netlist or an "
        "ELF file with --setup, or a firmware: .hex, .elf, or on-target",
        nargs="+",
        action=OneOrSeveral,
    )
    add_core_arguments(parser.add_argument_group("a cipher's core"))
    add = parser.add_argument
    add(
        "--target",
        action="append",
        help="a simulator or a board; repeat it for several (default: sim-rtl, sim-m4, "
        "and sim-glitch where it is quick)",
    )
    add(
        "--model",
        metavar="glitch|transition",
        help="glitch asks the RTL's proof for less than the default, glitches and transitions",
    )
    add("--keep-traces", action="store_true", help="store simulated traces too, under DIR/traces")
    add_campaign_arguments(parser, more_keys="; or shared|plain, as for gen")
