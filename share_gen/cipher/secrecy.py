"""Which bits of a program are secret, and so are held in shares."""

from __future__ import annotations

from collections.abc import Iterable

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.language.bits import ZERO, Bit, Bits, Node
from sharesmith._share_gen.cipher.language.expressions import BITWISE, nodes, operands_of, operation
from sharesmith._share_gen.cipher.program import AndInto, Assign, Program, Substitute


class Secrecy:
    """A register is secret, as a whole, if a secret input can reach it."""

    def __init__(self, program: Program, inputs: Iterable[str]) -> None:
        self.inputs = frozenset(inputs)
        self.registers: set[str] = set()
        flows: set[tuple[Bits, Bits]] = set()
        for statement in program.statements():
            match statement:
                case Assign(target, value):
                    flows.add((target, value))
                case AndInto(target, first, second):
                    flows |= {(target, first), (target, second)}
                case Substitute(_, cells):
                    flows |= {(cell, cell.ror(1)) for cell in cells}
        while reached := {
            wire.node.name
            for target, value in flows
            for wire, secret in zip(target.wires, self.of(value), strict=True)
            if secret and wire.node.name not in self.registers
        }:
            self.registers |= reached

    def is_secret_source(self, node: Node) -> bool:
        return node.name in {"input": self.inputs, "register": self.registers}.get(node.op, ())

    def of(self, value: Bits) -> list[bool]:
        """Say for each bit whether it is secret."""
        flags = self._flags(value)
        return [flags[wire.node][wire.place] for wire in value.wires]

    def require_affine(self, value: Bits) -> None:
        flags = self._flags(value)
        for node in flags:
            for wire in node.bits.wires if node.op != "xor" else ():
                secrets = sum(flags[read.node][read.place] for read in operands_of(wire))
                if secrets > (node.op == "and"):
                    raise InputError(
                        "Secret bits can be combined only by ^, by substitute(), and by "
                        "'x ^= a & b' where a and b are views of other state bits than x. "
                        "+, lookup(), equals() and other products are for public values."
                    )

    def later_share(self, value: Bits) -> Bits:
        """Return what shares 1 and up compute: the value without its public addends."""
        flags = self._flags(value)
        rebuilt: dict[Node, Bits] = {}

        def wired(bits: Bits, keep_public: bool = False) -> Bits:
            return Bits(
                rebuilt[wire.node].wires[wire.place]
                if flags[wire.node][wire.place]
                else (wire if keep_public else ZERO)
                for wire in bits.wires
            )

        for node, secret in flags.items():
            if any(secret):
                operands = (wired(operand, node.op == "and") for operand in node.operands)
                rebuilt[node] = operation(node.op, *operands) if node.operands else node.bits
        return wired(value)

    def _flags(self, value: Bits) -> dict[Node, list[bool]]:
        flags: dict[Node, list[bool]] = {}

        def secret(wires: Iterable[Bit]) -> bool:
            return any(flags[wire.node][wire.place] for wire in wires)

        for node in nodes([value]):
            if node.op in BITWISE:
                lanes = zip(*(operand.wires for operand in node.operands), strict=True)
                flags[node] = list(map(secret, lanes))
            else:
                reads = operands_of(Bit(node, 0))
                flags[node] = [self.is_secret_source(node) or secret(reads)] * node.width
        return flags
