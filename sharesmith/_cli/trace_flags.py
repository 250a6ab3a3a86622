"""The flags that say how to read a trace file, for every command that reads one."""

from __future__ import annotations

import argparse
from typing import Any


class _NamedFile(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, text: Any, flag: str | None = None) -> None:
        name, _, file = text.partition("=")
        if not name or not file:
            parser.error(f"{flag} takes NAME=FILE, such as plaintext=textin.npy, not {text!r}")
        if name in getattr(namespace, self.dest, {}):
            parser.error(f"{flag} gives {name} twice. Give one file for each name")
        setattr(namespace, self.dest, {**getattr(namespace, self.dest, {}), name: file})


def byte_value(text: str) -> int:
    return int(text, 16 if text.lower().startswith("0x") else 10)


def _bytes(text: str) -> int | range:
    first, colon, stop = text.partition(":")
    try:
        return range(int(first.strip() or 0), int(stop)) if colon else int(first)
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a byte, or bytes as 0:16, not {text!r}") from None


def add_trace_flags(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each keyword argument of `open_traces`."""
    add = parser.add_argument_group(
        "classes", "By default: the file's own labels, or else a stored input that repeats."
    ).add_argument
    add("--labels", metavar="FILE", help="a 0 or 1 for each trace: .npy, text or CSV")
    add("--versus", metavar="FILE", help="the traces of class 1; the first file is class 0")
    add("--versus-dataset", metavar="NAME", help="the array of class 1, by default in one file")
    add("--by", metavar="NAME", help="split by stored data; its repeated value is class 0")
    add("--byte", type=_bytes, metavar="N|A:B", help="with --by: use only these bytes, from 0")
    add("--bit", type=int, metavar="N", help="with --by: the class is this bit, 0 the lowest")
    add("--value", type=byte_value, metavar="V", help="with --by: class 0 has this byte value")
    add = parser.add_argument_group("reading").add_argument
    add("--data", action=_NamedFile, metavar="NAME=FILE", help="add data, one row for each trace")
    add("--dataset", metavar="NAME", help="the array of traces, or the oscilloscope's channel")
    add("--transpose", action="store_true", help="each trace is a column of the file")
    add("--unsigned", action="store_true", help="read signed integer samples as unsigned")
    add("--dtype", metavar="TYPE", help="the type of raw samples, as in int8, float32 or '>i2'")
    add("--samples", type=int, metavar="N", help="the length of a trace of raw samples")
    add("--exclude", metavar="LIST", help="leave out these traces, as in 5,17,300:400,flat")
