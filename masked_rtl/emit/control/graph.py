"""The controller of a core: a state machine with one flip-flop for each state, as a graph.

A clock cycle starts at a `State`, and follows actions and branches until it reaches the next
state. A masked layer has a state for each of its stages.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

from sharesmith._share_gen.cipher.language.bits import ZERO, Bits, Node
from sharesmith._share_gen.cipher.language.expressions import leaves
from sharesmith._share_gen.cipher.naming import action_name, bits_name, source_reference
from sharesmith._share_gen.cipher.program import (
    Assign,
    Blocks,
    Layer,
    Located,
    Origin,
    Refresh,
    Rounds,
    SeedGuards,
    Send,
)


@dataclass(frozen=True)
class Pause(Rounds):
    """An empty loop, and so the end of a clock cycle, whose state has a name."""

    label: str = ""


def pause(label: str) -> Pause:
    return Pause(1, "", (), label)


@dataclass(frozen=True)
class Collect(Located):
    """Writes the output of a masked layer to its registers."""

    layer: Layer


@dataclass(frozen=True)
class Pulse(Located):
    """Raises a control signal. `take` comes with the loop whose block it takes."""

    signal: Literal["take", "release", "done"]
    loop: Blocks | None = field(default=None, compare=False, repr=False)


Step = Assign | Layer | Refresh | SeedGuards | Send | Collect | Pulse
"""What the datapath does when a cycle passes an action."""


def step_name(step: Step, register: Node | None = None) -> str:
    """Say what a step does: to all its registers, or to this one."""

    def own(target: Bits, value: Bits) -> Bits:
        lanes = zip(target.wires, value.wires, strict=True)
        return Bits(bit for wire, bit in lanes if register in (None, wire.node))

    match step:
        case Pulse(signal):
            return signal
        case Collect(layer):
            return step_name(layer, register)
        case Layer():
            step = replace(step, writes=tuple(own(row, row) for row in step.writes))
        case Refresh(target):
            step = Refresh(own(target, target))
        case Assign(target, value):
            step = Assign(own(target, target), own(target, value))
            if set(step.value.wires) == {ZERO}:
                return f"clear_{bits_name(step.target.wires)}"
            if target.wires[0].node.op == "counter":
                return f"increment_{bits_name(target.wires)}"
        case Send("verdict", value) if not leaves([value]):
            return f"send_verdict_{sum(bit.place << k for k, bit in enumerate(value.wires))}"
    return action_name(step)


def remark(text: str, origin: Origin | None = None) -> Origin:
    """Return the origin of a step that the generator adds: for a line, or of its own accord."""
    return (origin or Origin("", 0, "", ""))._replace(text=f"({text})")


def comment(origin: Origin | None) -> str:
    return origin.text[1:-1] if origin and not origin.line else source_reference(origin)


@dataclass(eq=False)
class Vertex:
    """`successors` has one entry or, for a branch, that for 0 and that for 1."""

    successors: list[Vertex] = field(default_factory=list, repr=False)
    origin: Origin | None = field(default=None, kw_only=True)
    operation: str = field(default="", kw_only=True)


@dataclass(eq=False)
class State(Vertex):
    """`stage` has the masked layer that runs in this state, and which stage of it, from 0."""

    label: str = ""
    stage: tuple[Layer, int] | None = None

    @property
    def name(self) -> str:
        return f"{self.operation}_{self.label}" if self.operation else self.label


@dataclass(eq=False)
class Action(Vertex):
    steps: tuple[Step, ...] = ()


@dataclass(eq=False)
class Branch(Vertex):
    condition: Bits = field(kw_only=True)


def state_before(vertex: Vertex) -> State:
    """Return a new state, named after the vertex that it leads to."""
    label, origin = "branch", vertex.origin
    if isinstance(vertex, Action):
        label, origin = step_name(vertex.steps[0]), vertex.steps[0].origin
    return State([vertex], label, origin=origin, operation=vertex.operation)
