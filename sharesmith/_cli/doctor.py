"""Check the outside tools, the USB permissions, the scope and the target, and say what to do about
each. The target is never reset or written. The exit status is 2 if something is
broken, or if the board named with --board cannot be used; what is merely absent is a note.
"""

from __future__ import annotations

from argparse import ArgumentParser

from sharesmith._cli.common_flags import add_board_arguments

SUMMARY = "check the tools, the scope and the target"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--board", help="require this board; see 'sharesmith list'")
    add_board_arguments(parser, bitstream=False)
