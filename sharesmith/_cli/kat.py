"""Run a known-answer file on a cipher design, with random masks.

An AEAD must encrypt each case, decrypt it, and refuse it with a wrong tag.
It must refuse each of Wycheproof's invalid cases. A block cipher's multi-block and Monte Carlo
files are run as such, with every call. Cases that the design cannot take are counted and named.
"""

from __future__ import annotations

from argparse import ArgumentParser

from sharesmith._cli.common_flags import add_seed

SUMMARY = "check a cipher design against a known-answer file"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("design", metavar="DIR", help="a cipher design's folder")
    add(
        "file",
        metavar="FILE",
        help="NIST's 'Name = HEX' lines, Wycheproof's JSON, or the LWC API's test_vectors.txt",
    )
    add("--on", metavar="model|c|m4|rtl", help="what runs them (default: c)")
    add("-n", type=int, metavar="N", help="run only N cases, spread over the shapes of input")
    add_seed(parser, "chooses the masks and the spread")
