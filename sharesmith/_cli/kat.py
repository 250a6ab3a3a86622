"""Run a known-answer file on a cipher design, with random masks.

An AEAD must encrypt each case, decrypt it, and refuse it with a wrong tag.
It must refuse each of Wycheproof's invalid cases. A block cipher's multi-block and Monte Carlo
files are run as such, with every call. Cases that the design cannot take are counted and named.
"""

from __future__ import annotations

from argparse import ArgumentParser

SUMMARY = "check a cipher design against a known-answer file"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("design", metavar="DIR", help="a cipher design's folder")
    parser.add_argument(
        "file",
        metavar="FILE",
        help="NIST's 'Name = HEX' lines, Wycheproof's JSON, or the LWC API's test_vectors.txt",
    )
    parser.add_argument("--on", metavar="model|c|m4|rtl", help="what runs them (default: c)")
    parser.add_argument(
        "-n", type=int, metavar="N", help="run only N cases, spread over the shapes of input"
    )
    parser.add_argument("--seed", type=int, help="chooses the masks and the spread (default: 0)")
