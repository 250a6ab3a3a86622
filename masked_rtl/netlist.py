"""A flat gate netlist: what is verified and simulated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

ZERO, ONE = 0, 1
"""The two constant nets. Every other net is driven by an input, a cell or a flip-flop."""


@dataclass(frozen=True)
class Port:
    """A port, with its nets from the least significant bit up, and its `file:line`."""

    name: str
    direction: Literal["input", "output"]
    nets: tuple[int, ...]
    attributes: Mapping[str, str] = field(default_factory=dict)
    source: str = ""


@dataclass(frozen=True)
class Cell:
    """A gate. Bit k of `truth` is its output when input i has the value of bit i of k."""

    kind: str
    inputs: tuple[int, ...]
    output: int
    truth: int
    area: float = 0.0


@dataclass(frozen=True)
class FlipFlop:
    """A plain D flip-flop on the one clock. Enables and resets are cells in front of it."""

    d: int
    q: int
    initial: int | None = None
    area: float = 0.0


@dataclass(frozen=True)
class Netlist:
    """Nets are numbered from 0 to `nets` - 1, and each cell comes after those that it reads.

    `names` gives a net's hierarchical name, and `sources` its `file:line`, where they are known.
    `source` is the place of the top module.
    """

    top: str
    nets: int
    ports: Mapping[str, Port]
    cells: tuple[Cell, ...]
    flip_flops: tuple[FlipFlop, ...]
    clock: str | None = None
    names: Mapping[int, str] = field(default_factory=dict)
    sources: Mapping[int, str] = field(default_factory=dict)
    source: str = ""
