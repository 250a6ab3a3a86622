"""Build a design's firmware or bitstream, program a board through its ChipWhisperer, and check
the board's answers against the table or the cipher's model. What the board held before is erased.
Anybody's SimpleSerial firmware is flashed as it is.
"""

from __future__ import annotations

from argparse import ArgumentParser

from sharesmith._cli.common_flags import add_board_arguments

SUMMARY = "build for a board, program it and check its answers"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", metavar="DIR|FILE", help="a design; or a firmware: .hex, .elf, or on-target")
    add("--board", "--target", required=True, help="see 'sharesmith list'")
    add("--operation", metavar="encrypt|decrypt", help="for a cipher")
    add("--setup", metavar="FILE", help="a firmware's commands (default: simpleserial-aes)")
    add_board_arguments(parser)
