"""The flags that several commands take."""

from __future__ import annotations

from argparse import _ActionsContainer as Flags


def add_liberty(flags: Flags, purpose: str, default: str = "") -> None:
    text = f"{purpose}; repeat it for each file, gzipped or not {default}"
    flags.add_argument("--liberty", action="append", metavar="FILE", help=text)


def add_seed(flags: Flags, effect: str = "the same seed gives the same result") -> None:
    flags.add_argument("--seed", type=int, help=f"{effect} (default 0)")


def add_board_arguments(flags: Flags, *, bitstream: bool = True) -> None:
    add = flags.add_argument
    add("--emulate", action="store_true", help="rehearse on an emulated board, with no hardware")
    add("--serial", metavar="NUMBER", help="which ChipWhisperer, if several are plugged in")
    if bitstream:
        add("--bitstream", metavar="FILE", help="for cw305: what Vivado built from DIR/fpga/")
