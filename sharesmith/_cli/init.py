"""Draft a set-up file from the ports of a circuit, or for a function in an ELF file.

The draft lists its guesses, and is refused until you have settled them. No file is overwritten.
docs/reference/setup-files.md and function-setups.md have the formats.
"""

from __future__ import annotations

from argparse import ArgumentParser

from sharesmith._cli.common_flags import add_liberty

SUMMARY = "draft a set-up file for somebody's circuit or compiled function"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="+", metavar="FILE", help="the circuit's sources or netlist, or an ELF file")
    add("-o", "--output", metavar="FILE.toml", help="default: the first file's name, with .toml")
    add("--top", metavar="MODULE", help="needed if more than one module could be the top")
    add_liberty(parser, "the cells of a gate netlist")
    add("-I", "--include", action="append", metavar="DIR", help="a folder of included files")
    add("-D", "--define", action="append", metavar="NAME[=VALUE]", help="a macro")
    add("--shares", type=int, metavar="N", help="each data port or buffer holds N shares")
    add("--function", metavar="NAME", help="in an ELF file that has more than one")
