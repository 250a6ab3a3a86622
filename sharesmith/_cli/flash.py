"""Build a design's firmware or bitstream, program a board through its ChipWhisperer, and check
the board's answers against the table or the cipher's model. What the board held before is erased.
"""

from __future__ import annotations

from argparse import ArgumentParser

SUMMARY = "build for a board, program it and check its answers"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="DIR", help="a design")
    parser.add_argument("--board", "--target", required=True, help="see 'sharesmith list'")
    parser.add_argument("--operation", metavar="encrypt|decrypt", help="for a cipher")
    add_board_arguments(parser)
    add_bitstream_argument(parser)


def add_bitstream_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--bitstream", metavar="FILE", help="for cw305: what Vivado built from DIR/fpga/"
    )


def add_board_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--emulate", action="store_true", help="rehearse on an emulated board, with no hardware"
    )
    parser.add_argument(
        "--serial", metavar="NUMBER", help="which ChipWhisperer, if several are plugged in"
    )
