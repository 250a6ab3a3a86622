"""Run a NIST-format known-answer file on a cipher design, with random masks.

An AEAD must encrypt each case, decrypt it, and refuse it with a wrong tag.
A block cipher's Monte Carlo file is run as such, with every call of each chain.
"""

from __future__ import annotations

from argparse import ArgumentParser

SUMMARY = "check a cipher design against a known-answer file"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("design", metavar="DIR", help="a cipher design's folder")
    parser.add_argument("file", metavar="FILE", help="entries of 'Name = HEX' lines")
    parser.add_argument("--on", metavar="model|c|m4|rtl", help="what runs them (default: c)")
    parser.add_argument(
        "-n", type=int, metavar="N", help="run only N cases, spread over the shapes of input"
    )
    parser.add_argument("--seed", type=int, help="chooses the masks and the spread (default: 0)")
