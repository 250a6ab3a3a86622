"""Mapped netlists kept between runs, since synthesis is the slow step of most commands."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from sharesmith._base.cache import digest, keep, recall
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.netlist.gates import Cell, ClockGate, FlipFlop, Netlist, Port

_KIND = "netlists"
# Each can bring in a file whose text the key would not cover; the last by pasting tokens.
_READS_OTHER_FILES = re.compile(r"`\s*include|readmem|``")


def netlist_key(sources: Sequence[str], library: str, script: str) -> str | None:
    """Return a hash of all that a mapped netlist depends on, or None if that is not known."""
    if any(_READS_OTHER_FILES.search(text) for text in sources):
        return None
    return digest([_reader_digest(), run_tool("yosys", ["-V"]).stdout, script, library, *sources])


@cache
def _reader_digest() -> str:
    """Hash the modules that decide what a netlist is, or whether it is refused."""
    return digest(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))


def keep_netlist(key: str, netlist: Netlist, files: Sequence[Path]) -> None:
    models: dict[tuple[str, int, float], int] = {}
    cells = [
        (models.setdefault((c.kind, c.truth, c.area), len(models)), c.output, *c.inputs)
        for c in netlist.cells
    ]
    parts = {
        "files": [str(file) for file in files],
        "ports": [list(vars(port).values()) for port in netlist.ports.values()],
        "models": list(models),
        "cells": cells,
        "flip_flops": [list(vars(flip_flop).values()) for flip_flop in netlist.flip_flops],
        "clock_gates": [list(vars(gate).values()) for gate in netlist.clock_gates],
        "names": [list(netlist.names), list(netlist.names.values())],
        "sources": [list(netlist.sources), list(netlist.sources.values())],
    }
    keep(_KIND, key, vars(netlist) | parts)


def recall_netlist(key: str, files: Sequence[Path]) -> Netlist | None:
    """Return a kept netlist, with its places pointing at today's files."""
    kept = recall(_KIND, key)
    if kept is None:
        return None
    paths = dict(zip(kept["files"], map(str, files), strict=True))

    @cache
    def moved(place: str) -> str:
        file, colon, line = place.rpartition(":")
        return paths.get(file, file) + colon + line

    cells = []
    for model, output, *inputs in kept["cells"]:
        kind, truth, area = kept["models"][model]
        cells.append(Cell(kind, tuple(inputs), output, truth, area))
    return Netlist(
        top=kept["top"],
        nets=kept["nets"],
        ports={
            name: Port(name, direction, tuple(nets), attributes, moved(place), *numbering)
            for name, direction, nets, attributes, place, *numbering in kept["ports"]
        },
        cells=tuple(cells),
        flip_flops=tuple(
            FlipFlop(d, q, initial, area, kind, tuple(map(tuple, pins)))
            for d, q, initial, area, kind, pins in kept["flip_flops"]
        ),
        clock=kept["clock"],
        names=dict(zip(*kept["names"], strict=True)),
        sources={net: moved(place) for net, place in zip(*kept["sources"], strict=True)},
        source=moved(kept["source"]),
        clock_gates=tuple(
            ClockGate(net, tuple(clocked), *rest) for net, clocked, *rest in kept["clock_gates"]
        ),
    )
