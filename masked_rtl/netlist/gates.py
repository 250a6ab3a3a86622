"""A flat gate netlist: what is verified and simulated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

ZERO, ONE = 0, 1
"""The two constant nets. Every other net is driven by an input, a cell or a flip-flop."""
HOLD = "hold"
"""The kind of the multiplexer that stands for a stopped clock. It is not in the hardware, so it
takes no probe."""
ENABLE = "clock gate"
"""The kind of a cell that says whether a gated clock pulses. It is probed in place of the gate."""
LATCH = "latch"
"""The kind of the multiplexer and of the flip-flop that together stand for a latch."""


@dataclass(frozen=True)
class Port:
    """A port, with its nets from the least significant bit up, and its `file:line`."""

    name: str
    direction: Literal["input", "output"]
    nets: tuple[int, ...]
    attributes: Mapping[str, str] = field(default_factory=dict)
    source: str = ""
    offset: int = 0
    is_ascending: bool = False
    """Its lowest index, and whether that is declared on the left, as in `[0:7]`."""

    @property
    def indices(self) -> range:
        """The declared index of each net."""
        return range(self.offset, self.offset + len(self.nets))[:: -1 if self.is_ascending else 1]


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
    """A plain D flip-flop on the one clock. Enables and resets are cells in front of it.

    `kind` is its library cell, and `pins` has the net at each pin of that cell but the clock.
    """

    d: int
    q: int
    initial: int | None = None
    area: float = 0.0
    kind: str = ""
    pins: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class ClockGate:
    """A gate that stops the clock of some flip-flops, which `clocked` gives by `q`.

    Each of these has a `HOLD` cell in front, so only costs need to know of the gate. All gates
    share their area evenly. A latch with no area of its own counts as a flip-flop.

    If it `has_gated_latch`, that latch opens early whenever the outer gate stops the clock. It
    then mixes the enables of two cycles, which no net here does.
    """

    enable: int
    clocked: tuple[int, ...]
    area: float = 0.0
    has_gated_latch: bool = False


@dataclass(frozen=True)
class Netlist:
    """Nets are numbered from 0 to `nets` - 1, and each cell comes after those that it reads.

    `names` gives a net's hierarchical name, and `sources` its `file:line`, where they are known.
    `source` is the place of the top module. `front_ends` has those that read the sources, if
    Yosys's own reader did not do it all.

    With 2 `steps`, a cycle of the design's clock takes two of this netlist's, one for each half,
    and the inputs must stay for both. `late_enables` are registers that can open a clock gate in
    mid-pulse: the edge that they cause is missing here. `clocking.limits` says what to refuse.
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
    clock_gates: tuple[ClockGate, ...] = ()
    front_ends: tuple[Literal["GHDL", "slang"], ...] = ()
    steps: int = 1
    late_enables: tuple[int, ...] = ()

    @property
    def unprobed(self) -> frozenset[int]:
        """The nets that are not in the hardware."""
        return frozenset(cell.output for cell in self.cells if cell.kind == HOLD)

    def moment(self, step: int) -> str:
        """Number a step as a user counts cycles: 3.5 is the second half of cycle 3."""
        return str(step // self.steps) + ".5" * (step % self.steps)
