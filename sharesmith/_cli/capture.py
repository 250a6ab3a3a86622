"""Run a fixed-vs-random campaign on a simulator or a board, into a store."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError

from sharesmith._base.typed_numbers import whole_number
from sharesmith._cli.flash import add_bitstream_argument, add_board_arguments

SUMMARY = "run a fixed-vs-random campaign into a store"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("design", metavar="DIR", help="a design's folder")
    parser.add_argument("--target", required=True, help="sim-rtl, sim-m4, sim-m0 or a board")
    parser.add_argument("-o", "--output", metavar="STORE", help="the folder to keep the traces in")
    parser.add_argument(
        "--masks", metavar="on|off", help="off is the control: every mask is zero (default on)"
    )
    parser.add_argument("--resume", action="store_true", help="continue STORE, up to -n in all")
    parser.add_argument("--seed", type=int, help="the same seed gives the same inputs (default 0)")
    live = parser.add_argument_group("testing on the fly")
    live.add_argument(
        "--live", action="store_true", help="t-test the traces as they come; without -o, keep none"
    )
    live.add_argument("--order", type=int, metavar="D", help="test orders 1 to D (default 1)")
    live.add_argument(
        "--stop-on-leak", action="store_true", help="test live, and stop at a confirmed leak"
    )
    add_campaign_arguments(parser)


def add_campaign_arguments(parser: ArgumentParser, more_keys: str = "") -> None:
    """Add the flags that `run` has too."""
    parser.add_argument(
        "-n", type=_number, help="traces in a campaign (default 100,000; on a board 10,000)"
    )
    parser.add_argument(
        "--fixed",
        metavar="X",
        help="the fixed class's input: for an S-box a number (0x for hex), for a cipher hex bytes",
    )
    parser.add_argument(
        "--key",
        metavar="K",
        help=f"an S-box's input is plaintext XOR K; a cipher's key, in hex{more_keys}",
    )
    cipher = parser.add_argument_group("a campaign on a cipher")
    cipher.add_argument(
        "--vary",
        metavar="all|data|key",
        help="what is fixed or random (default all: every secret input)",
    )
    cipher.add_argument(
        "--window",
        metavar="first|final",
        help="first (default): the varied input's load and first rounds; final: the finalisation",
    )
    cipher.add_argument("--rounds", type=int, metavar="R", help="rounds in the window (default 3)")
    cipher.add_argument("--operation", metavar="encrypt|decrypt", help="default: encrypt")
    parser.add_argument(
        "--liberty",
        action="append",
        metavar="FILE",
        help="the cells to map the design to, or those of its netlist; repeat it for each file",
    )
    simulators = parser.add_argument_group("simulators")
    simulators.add_argument(
        "--noise", type=float, metavar="SIGMA", help="standard deviation, in bit toggles"
    )
    simulators.add_argument("--scheduler", metavar="ADDRESS", help="spread over a Dask cluster")
    add_board_arguments(parser)
    add_bitstream_argument(parser)
    scope = parser.add_argument_group("scope settings, by default from pilot traces")
    scope.add_argument("--gain", type=float, metavar="DB")
    scope.add_argument("--samples", type=_number, metavar="N", help="samples in a trace")
    scope.add_argument(
        "--offset", type=_number, metavar="N", help="samples to skip after the trigger"
    )


def _number(text: str) -> int:
    if (number := whole_number(text)) is None:
        raise ArgumentTypeError(f"{text!r} is not a whole number (write hex with 0x)")
    return number
