"""Test whether two classes of traces differ: Welch's t at each order and sample, with a
threshold that noise exceeds once in 100,000 sets. Exits with 0 for a pass, 1 for a leak, and
2 for no decision, as when outliers or broken traces could hide a leak.
A window A:B is the samples from A up to, but without, B; they count from 0.
"""

from __future__ import annotations

import argparse
from typing import Any

from sharesmith._cli.trace_flags import add_trace_flags

SUMMARY = "test a store or a trace file for leakage"
ONE_PATH = "Give one file, or the folder of several, or one file of each class with --versus."


def _window(text: str) -> tuple[int | None, int | None]:
    try:
        start, stop = (int(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a window such as 100:300, not {text!r}") from None
    return start, stop


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a store, or another tool's trace file")
    add = parser.add_argument_group("tests").add_argument
    add("--order", type=int, metavar="D", help="test orders 1 to D, at most 4 (default 1)")
    add("--threshold", type=float, metavar="T", help="use this |t|, not the corrected threshold")
    add("--window", type=_window, metavar="A:B", help="test only these samples")
    own_window: dict[str, Any] = {"type": _window, "nargs": "?", "const": True, "metavar": "A:B"}
    add("--bivariate", **own_window, help="also test all pairs of up to 1,000 samples")
    add("--chi2", action="store_true", help="also run the chi-squared test")
    add("--snr", metavar="NAME:BYTE", help="also give the SNR of a byte of stored data")
    add("--align", **own_window, help="first align the traces, on this window (needs scared)")
    add("--max-shift", type=int, metavar="N", help="with --align: the largest shift to look for")
    add_trace_flags(parser)
    add = parser.add_argument
    add("--plot", nargs="?", const="tvla.png", metavar="FILE", help="draw to a .png, .svg or .pdf")
    add("--scheduler", metavar="ADDRESS", help="spread the work over this Dask cluster")
