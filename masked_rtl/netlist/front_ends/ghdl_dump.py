"""GHDL's netlist, as `ghdl synth --out=dump` prints it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from sharesmith._masked_rtl.netlist.graph import reached

_NET = re.compile(r"\{n(\d+)w(\d+)\}")
_POSITION = re.compile(r"source(\d+)\.vhd:(\d+):(\d+)")
_INSTANCE = re.compile(r"(.*)\{i\d+\}: (.*)")
EDGES = ("posedge", "negedge")
FLIP_FLOPS = ("dff", "idff", "adff", "iadff")


class Net(NamedTuple):
    number: int
    width: int


@dataclass
class Gate:
    """`kind` is a gate of GHDL's in lower case, or a backslash and the name of a module."""

    name: str
    kind: str
    position: tuple[int, int, int] | None
    """A file's number, a line and a column."""
    parameters: list[str] = field(default_factory=list)
    inputs: list[Net | None] = field(default_factory=list)
    outputs: list[Net] = field(default_factory=list)


@dataclass
class Module:
    """The first gate stands for the module's ports. A component with no entity has no gates."""

    name: str
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)

    def leftovers(self) -> set[Net | None]:
        """Find the nets that GHDL needed only to infer its registers."""
        readers: dict[Net | None, list[Net | None]] = defaultdict(list)
        for gate in self.gates[1:]:
            if gate.kind in EDGES:
                readers[None] += gate.outputs
            elif gate.kind not in FLIP_FLOPS and not gate.kind.endswith(("signal", "output")):
                for net in gate.inputs:
                    readers[net] += gate.outputs * (not gate.kind.startswith("\\"))
        return reached([None], readers)

    def restore_latches(self, is_variable: Callable[[Gate], bool]) -> None:
        """GHDL 2.0 drives a latch with x if only later statements read it.

        Its multiplexers are still there, unread. Where they are not certain, the x is refused.
        """
        drivers = {net: gate for gate in self.gates for net in gate.outputs}
        lost = {
            gate.outputs[0]: gate
            for gate in self.gates
            if gate.kind in ("signal", "isignal") and gate.inputs[0]
            if drivers[gate.inputs[0]].kind == "const_x" and not is_variable(gate)
        }
        values = {
            n: list(filter(None, g.inputs[1:])) for n, g in drivers.items() if "mux" in g.kind
        }
        read = {net for gate in self.gates for net in gate.inputs}
        trees: dict[Net, list[Net]] = defaultdict(list)
        for root in values.keys() - read - self.leftovers() if lost else ():
            kept = reached([root], values) & lost.keys()
            for net in kept:
                trees[net] += [root] * len(kept)
        for net, roots in trees.items():
            if len(roots) == 1:
                lost[net].inputs[0] = roots[0]


def parse_dump(text: str) -> list[Module]:
    """Return the design's modules, the top first."""
    modules: list[Module] = []
    position = None
    for line in text.splitlines():
        word, _, rest = line.strip().partition(" ")
        if not line.startswith("    "):
            if word == "module" and (name := rest.partition(" ")[2]).startswith("\\"):
                modules.append(Module(name))
        elif not modules or word == "connect":
            continue
        elif word == "#":
            found = _POSITION.fullmatch(rest)
            position = (int(found[1]), int(found[2]), int(found[3])) if found else None
        elif word == "instance" and (found := _INSTANCE.fullmatch(rest)):
            kind = found[2][1:].lower() if found[2].startswith("$") else found[2]
            modules[-1].gates.append(Gate(found[1], kind, position))
            position = None
        elif not modules[-1].gates:
            ports = {"input": modules[-1].inputs, "output": modules[-1].outputs}
            ports.get(word, []).append(re.sub(r"^\\|(\[[\d:?]+\])?;$", "", rest))
        elif word == "parameters":
            modules[-1].gates[-1].parameters = [item.rpartition("=")[2] for item in rest.split()]
        elif word in ("input", "outputs"):
            nets = [Net(int(number), int(width)) for number, width in _NET.findall(rest)]
            if word == "input":
                modules[-1].gates[-1].inputs.append(nets[0] if nets else None)
            else:
                modules[-1].gates[-1].outputs = nets
    return modules


def constant_bits(gate: Gate) -> str:
    """Write a constant's bits, the highest first."""
    width, words = gate.outputs[0].width, [int(word) for word in gate.parameters]
    if not words:
        return gate.kind[-1] * width
    step = 2 if gate.kind in ("const_ul32", "const_log") else 1
    value = sum(word << 32 * at for at, word in enumerate(words[::step]))
    unknown = sum(word << 32 * at for at, word in enumerate(words[1::2] * (step - 1)))
    if gate.kind == "const_sb32":
        value -= value >> 31 << 32
    return "".join("01zx"[(value >> at & 1) + 2 * (unknown >> at & 1)] for at in range(width))[::-1]
