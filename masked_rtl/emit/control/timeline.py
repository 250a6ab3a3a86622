"""Follows the controller through one operation, for a caller that never stalls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sharesmith._masked_rtl.emit.control.graph import Action, Branch, Pulse, State, Step, Vertex
from sharesmith._masked_rtl.emit.interfaces.base import DECRYPT, Interface
from sharesmith._share_gen.cipher.evaluator import Evaluator, compile_statement
from sharesmith._share_gen.cipher.language.bits import Bits, Node, concat, constant
from sharesmith._share_gen.cipher.language.expressions import leaves
from sharesmith._share_gen.cipher.model import Request, block_inputs, frame, operation_inputs
from sharesmith._share_gen.cipher.program import Assign, Layer, Program, When


class Timeline:
    """Computes only the public values that the branches depend on."""

    def __init__(
        self, vertices: Sequence[Vertex], program: Program, interface: type[Interface]
    ) -> None:
        self._start, self._program, self._interface = vertices[0], program, interface
        actions = (vertex for vertex in vertices if isinstance(vertex, Action))
        writes = {s: found for a in actions for s in a.steps if (found := _as_assignment(s))}
        steering = _sources(vertex.condition for vertex in vertices if isinstance(vertex, Branch))
        self._writes: dict[Step, Assign] = {}
        while more := {
            step: write
            for step, write in writes.items()
            if step not in self._writes and any(w.node in steering for w in write.target.wires)
        }:
            self._writes |= more
            steering |= _sources(write.value for write in more.values())
        self._compiled: dict[Bits, Evaluator] = {}

    def cycles(self, request: Request) -> list[list[Vertex]]:
        """Return the vertices that each cycle passes, up to the operation's end."""
        self._values = defaultdict(int, operation_inputs(request))
        self._values |= {f"input {port}": 1 for port in self._interface.stall_ports()}
        self._values[f"input {DECRYPT}"] = request.operation == "decrypt"
        cycles: list[list[Vertex]] = []
        vertex, blocks = self._start, list[bytes]()
        while True:
            if isinstance(vertex, State):
                cycles.append([])
            cycles[-1].append(vertex)
            for step in vertex.steps if isinstance(vertex, Action) else ():
                if step == Pulse("done"):
                    return cycles
                if isinstance(step, Pulse) and (loop := step.loop):
                    size = self._program.cipher.block_bytes
                    data, *blocks = blocks or frame(
                        getattr(request, loop.stream), size, loop.framing
                    )
                    self._values |= block_inputs(self._program, loop.stream, data, not blocks)
                elif write := self._writes.get(step):
                    self._assign(write)
            vertex = vertex.successors[
                self._read(vertex.condition) if isinstance(vertex, Branch) else 0
            ]

    def _read(self, value: Bits) -> int:
        if value not in self._compiled:
            self._compiled[value] = compile_statement(When(value, ()))
        return self._compiled[value](self._values)

    def _assign(self, write: Assign) -> None:
        number = self._read(write.value)
        for position, (node, place) in enumerate(write.target.wires):
            name = f"{node.op} {node.name}"
            self._values[name] = (
                self._values[name] & ~(1 << place) | (number >> position & 1) << place
            )


def _as_assignment(step: Step) -> Assign | None:
    if isinstance(step, Layer):
        outputs = step.circuit.evaluate([step.reads], [], ~constant(0, step.lanes))[0]
        return Assign(concat(*step.writes), concat(*outputs))
    return step if isinstance(step, Assign) else None


def _sources(values: Iterable[Bits]) -> set[Node]:
    return {wire.node for wire in leaves(values)}
