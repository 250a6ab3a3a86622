"""SILVER's `.nl` netlists: one node a line, whose operands are earlier nodes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sharesmith._base.errors import InputError, suggestion
from sharesmith._base.files import PathLike, read_text
from sharesmith._verify.exact.circuit import Circuit, Node
from sharesmith._verify.interop.basic_gates import GATES, lower_gate
from sharesmith._verify.netlist.labels import Label, LabelledShares, lone_share_error

MAX_BYTES = 64 << 20
_FORMS = {
    "in": "in N V_S",
    "ref": "ref N",
    "reg": "reg A",
    "out": "out A V_S",
    **{name: f"{name} A B" if count == 2 else f"{name} A" for name, (count, _) in GATES.items()},
}
_FIELD_COUNTS = {"in": (1, 2), "ref": (0, 1), "reg": (1, 2), "out": (1, 2)}
_NUMBER = re.compile(r"[0-9]{1,9}")
_LABEL = re.compile(r"([0-9]{1,9})_([0-9]{1,9})")
_QUOTED_CHARACTERS = 40


def read_nl(path: PathLike) -> Circuit:
    """Read a `.nl` file, or say at which line it is wrong."""
    return parse_nl(read_text(Path(path), MAX_BYTES), str(path))


def parse_nl(text: str, file: str) -> Circuit:
    """Parse the text of a `.nl` file. Blank lines and comment lines take no node number."""
    reader = _Reader(file)
    for line, content in enumerate(text.split("\n"), start=1):
        code, _, comment = content.partition("#")
        if fields := code.split():
            reader.line = line
            reader.add(fields[0], fields[1:], comment.strip())
    return reader.finish()


def format_nl(circuit: Circuit) -> str:
    """Write the form that SILVER reads without fault: single spaces, inputs first, all labels."""
    lines: list[str] = []
    numbers: dict[int, int] = {}

    def add(keyword: str, fields: Sequence[object]) -> int:
        lines.append(" ".join([keyword, *map(str, fields)]))
        return len(lines) - 1

    wires = dict(enumerate(circuit.nodes))
    shares = [wire for wire, node in wires.items() if node.kind == "share"]
    for wire in sorted(shares, key=lambda wire: (wires[wire].secret, wires[wire].share)):
        numbers[wire] = add("in", [len(lines), f"{wires[wire].secret}_{wires[wire].share}"])
    for wire, node in wires.items():
        if node.kind == "public":
            raise InputError(
                f"{node.source}: a .nl file has no public inputs, and {node.name} is one. "
                "Give each public port a value with --public PORT=VALUE."
            )
        if node.kind == "random":
            numbers[wire] = add("ref", [len(lines)])

    # The format has no constants. A mask of its own, added to itself, shows nothing as it glitches.
    spare: list[int] = []

    def constant(value: int) -> int:
        if not spare:
            spare.append(add("ref", [len(lines)]))
        return add("xnor" if value else "xor", spare * 2)

    read = {operand for node in circuit.nodes for operand in node.operands}
    read.update(wire for shares in circuit.outputs for wire in shares)
    for wire, node in wires.items():
        if node.kind == "register":
            numbers[wire] = add("reg", [numbers[node.operands[0]]])
        elif node.kind == "gate" and (node.operands or wire in read):
            operands = [numbers[operand] for operand in node.operands]
            numbers[wire] = lower_gate(node.truth, operands, add, constant)
    for bit, outputs in enumerate(circuit.outputs):
        for share, wire in enumerate(outputs):
            add("out", [numbers[wire], f"{bit}_{share}"])
    return "\n".join(lines) + "\n"


@dataclass
class _Reader:
    file: str
    line: int = 1
    nodes: list[Node] = field(default_factory=list)
    # The node behind each of the file's numbers: an `out` takes a number but makes no node.
    numbered: list[int] = field(default_factory=list)
    inputs: LabelledShares = field(default_factory=lambda: LabelledShares("input"))
    outputs: LabelledShares = field(default_factory=lambda: LabelledShares("output"))
    unlabelled: list[tuple[int, int]] = field(default_factory=list)

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.file}:{line or self.line}: {message}")

    def add(self, keyword: str, fields: list[str], comment: str) -> None:
        if keyword not in _FORMS:
            raise self.error(
                f"unknown gate {_quote(keyword)}.{suggestion(keyword, _FORMS)} "
                f"A line starts with one of {', '.join(_FORMS)}."
            )
        counts = _FIELD_COUNTS.get(keyword) or GATES[keyword][:1]
        # SILVER ignores the rest of a line. A number there may be meant as one more operand.
        fields, rest = fields[: counts[-1]], fields[counts[-1] :]
        if len(fields) not in counts or (rest and _NUMBER.fullmatch(rest[0])):
            raise self.error(f"'{keyword}' has the wrong fields. Write '{_FORMS[keyword]}'.")
        if keyword == "out":
            self.add_output(fields)
            return
        name = f"{keyword} {len(self.numbered)}"
        if comment:
            name += f" ({''.join(filter(str.isprintable, comment[:_QUOTED_CHARACTERS]))})"
        source = f"{self.file}:{self.line}"
        if keyword == "in":
            bit, share = self.label(fields[1]) if fields[1:] else (self.number(fields[0]), 0)
            self.inputs.add((bit, share), len(self.nodes), source)
            node = Node("share", secret=bit, share=share, name=name, source=source)
        elif keyword == "ref":
            node = Node("random", name=name, source=source)
        elif keyword == "reg":
            if len(fields) == 2:
                self.label(fields[1])
            node = Node("register", (self.operand(fields[0]),), name=name, source=source)
        else:
            operands = tuple(map(self.operand, fields))
            node = Node("gate", operands, GATES[keyword][1], name=name, source=source)
        self.numbered.append(len(self.nodes))
        self.nodes.append(node)

    def add_output(self, fields: list[str]) -> None:
        node = self.operand(fields[0])
        if len(fields) == 2:
            self.outputs.add(self.label(fields[1]), node, f"{self.file}:{self.line}")
        else:
            self.unlabelled.append((node, self.line))
        self.numbered.append(node)

    def number(self, text: str) -> int:
        if not _NUMBER.fullmatch(text):
            raise self.error(f"{_quote(text)} is not a node number. Nodes count from 0.")
        return int(text)

    def operand(self, text: str) -> int:
        number = self.number(text)
        if number >= len(self.numbered):
            raise self.error(
                f"operand {number} is not yet defined: this line is node {len(self.numbered)}. "
                "Operands are earlier nodes, so a .nl file holds no loop."
            )
        return self.numbered[number]

    def label(self, text: str) -> Label:
        match = _LABEL.fullmatch(text)
        if match is None:
            raise self.error(f"{_quote(text)} is not a label. Write V_S for share S of bit V.")
        return int(match[1]), int(match[2])

    def count_shares_from_zero(self) -> None:
        """The outputs must count from 1 as well: PINI pairs their shares with the inputs'."""
        if not self.outputs or self.outputs.counts_shares_from_one():
            self.inputs.lower_shares()
            self.outputs.lower_shares()
            self.nodes = [
                replace(node, share=node.share - 1) if node.kind == "share" else node
                for node in self.nodes
            ]

    def finish(self) -> Circuit:
        if not self.nodes:
            raise self.error("the file is empty. A circuit starts with lines like 'in 0 0_0'.")
        if not self.inputs:
            raise self.error(
                "the circuit has no secret, so there is nothing to verify. "
                "Declare share S of secret bit V with 'in N V_S'."
            )
        if self.inputs.counts_shares_from_one():
            self.count_shares_from_zero()
        self.outputs.close_gaps_between_bits()
        secrets = self.inputs.arranged()
        if self.unlabelled and (self.outputs or len(self.unlabelled) > len(secrets[0])):
            raise self.error(
                "this 'out' has no label, and the outputs are not the shares of one bit. "
                "Write 'out A V_S' for share S of output bit V.",
                self.unlabelled[0][1],
            )
        for share, (node, line) in enumerate(self.unlabelled):
            self.outputs.add((0, share), node, f"{self.file}:{line}")
        names = tuple(f"s{bit}" for bit in range(len(secrets)))
        outputs = self.outputs.arranged()
        if outputs and len(outputs[0]) == 1 < len(secrets[0]):
            raise lone_share_error(self.outputs.place((0, 0)), len(secrets[0]))
        return Circuit(tuple(self.nodes), outputs, names)


def _quote(text: str) -> str:
    return repr(text[:_QUOTED_CHARACTERS])
