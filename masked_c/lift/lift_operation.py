"""Lifting one operation of a cipher, with its callback and its one revealed bit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.instructions.decode import LR, SP
from sharesmith._masked_c.lift.interrupts import Entry
from sharesmith._masked_c.lift.operation import FRAME_BYTES, MAX_BYTES, Layout, Operation
from sharesmith._masked_c.lift.places import CORE_PLACES, cell_address
from sharesmith._masked_c.lift.program import LiftError
from sharesmith._masked_c.lift.symbolic_run import SymbolicRun
from sharesmith._masked_c.lift.trace import Trace
from sharesmith._masked_c.lift.words import Op, Taint

MAX_STEPS = 20_000_000
_KINDS = ("primitive", "schedule", "reveal")
_ADVICE = "Declare tables const, and give a value to each public input that steers the code"


class Reveal(NamedTuple):
    """A call of TOP_reveal, and the word that it returned."""

    steps: range
    word: int


@dataclass(frozen=True, eq=False)
class OperationRun:
    """One call, or its beginning. The body of the callback takes no steps.

    `inputs` gives the columns of each input, as little-endian words, and `outputs` the words of
    each output; a run that was stopped early has none, and no `status`. `exposed` has a step and a
    place wherever the callback was called with a share within its reach. `kept` has the address
    of each word of the file's own variables that holds a share or a mask on return.
    `draws` has the number of steps before each call of the callback.
    """

    layout: Layout
    trace: Trace
    inputs: dict[str, range]
    primitive_calls: list[range]
    schedule_calls: list[range]
    reveals: list[Reveal]
    exposed: list[tuple[int, int]]
    draws: list[int]
    stack_bytes: int
    outputs: dict[str, list[int]] = field(default_factory=dict)
    status: int | None = None
    residue: tuple[str, ...] = ()
    kept: tuple[int, ...] = ()

    @property
    def operation(self) -> Operation:
        return self.layout.operation

    @property
    def steps(self) -> int:
        return len(self.trace.steps)

    @property
    def input_count(self) -> int:
        return self.inputs["random"].stop

    @property
    def marks(self) -> list[int]:
        """The steps at a label TOP_cut*, each of which follows a nonlinear stage."""
        labels = self.trace.image.addresses(f"{self.operation.top}_cut")
        return [int(step) for step in np.flatnonzero(np.isin(self.trace.addresses, labels))]

    def shares_of(self, name: str) -> list[range]:
        """Return the columns of each share of an input, such as "key". A public one has one."""
        return [span for key, span in self.inputs.items() if name in (key, key[:-1])]

    def describe(self, step: int) -> str:
        return self.trace.describe(step)

    def simulation(self, window: range, outputs: Sequence[int] = ()) -> Any:
        """Return a `WordsimProgram` with one sample for each step of the window."""
        return self.trace.simulation(window, outputs, self.input_count)


class PublicInputNeeded(LiftError):
    """A branch or an address depends on public inputs with no value. `sizes` has their bytes."""

    sizes: dict[str, int]


def lift_operation(
    image: Image,
    operation: Operation,
    *,
    primitive_calls: int | None = None,
    revealed: int = 1,
    entry: Entry | None = None,
) -> OperationRun:
    """Follow a call to its end, or until it has made that many calls of the primitive.

    The code goes on as if TOP_reveal had returned `revealed`. With an `entry`, interrupts may
    come. Raises `LiftError` where it cannot be followed.
    """
    lifter = _Lifter(image, operation, revealed, entry)
    try:
        return lifter.run(primitive_calls)
    except LiftError as error:
        names = [name for name, span in lifter.inputs.items() if set(span) & set(error.inputs)]
        if error.dependence or not names:
            raise
        needed = PublicInputNeeded(f"{error} Here that is: {', '.join(names)}.")
        needed.sizes = {name: len(lifter.layout.inputs[name]) for name in names}
        raise needed from None


def lift_steered(
    image: Image,
    operation: Operation,
    choose: Callable[[int], bytes],
    *,
    revealed: int = 1,
    entry: Entry | None = None,
) -> OperationRun:
    """Leave each public input symbolic unless it steers the code; then `choose` gives its bytes."""
    while True:
        try:
            return lift_operation(image, operation, revealed=revealed, entry=entry)
        except PublicInputNeeded as needed:
            if "expected_tag" in needed.sizes:
                raise
            values = {name: choose(size) for name, size in needed.sizes.items()}
            operation = replace(operation, fixed={**operation.fixed, **values})


class _OpenCall(NamedTuple):
    kind: str
    first_step: int
    back: int
    stack: int


class _Lifter:
    def __init__(
        self, image: Image, operation: Operation, revealed: int, entry: Entry | None
    ) -> None:
        self.layout = layout = Layout(operation, image.free_space(FRAME_BYTES))
        self._follower = SymbolicRun(image, operation.function, layout.stack, layout.stray, _ADVICE)
        self._machine = machine = self._follower.machine
        self._revealed = revealed
        self._columns = 0
        self._open: list[_OpenCall] = []
        self._calls: dict[str, list[range]] = {kind: [] for kind in _KINDS}
        self._reveals: list[Reveal] = []
        self._exposed: list[tuple[int, int]] = []
        self._draws: list[int] = []
        self._entries = {
            address: kind
            for kind in _KINDS
            for address in image.addresses(f"{operation.top}_{kind}", functions=True)
        }
        for address in (*self._entries, layout.random):
            machine.stop_at(address)

        call = range(layout.call, layout.call + 4 * len(layout.fields))
        for span in (call, layout.key, *layout.inputs.values(), *layout.outputs.values()):
            machine.map_buffer(span.start, len(span))
        for address, value in zip(call[::4], layout.fields, strict=True):
            machine.write(address, 4, machine.constant(value))
        self.inputs = {}
        for name, span in layout.inputs.items():
            source = Taint.PUBLIC if operation.is_public(name) else Taint.SHARE
            self.inputs[name] = self._fill(span, source)
            for address, byte in zip(span, operation.fixed.get(name, b""), strict=False):
                machine.write(address, 1, machine.constant(byte))
        if entry:
            key = range(0) if operation.is_public("key0") else layout.key
            self._follower.allow_interrupts(entry, layout.name, key)
        self._follower.start(layout.caller, layout.call)

    def run(self, primitive_calls: int | None) -> OperationRun:
        layout, first_random, ending = self.layout, self._columns, {}
        while len(self._calls["primitive"]) != primitive_calls:
            address = self._follower.run(MAX_STEPS)
            self._close_calls(address)
            if address == layout.caller:
                ending = self._ending()
                break
            if address == layout.random:
                self._draw()
            elif address in self._entries:
                self._open_call(self._entries[address])
        return OperationRun(
            layout=layout,
            inputs={**self.inputs, "random": range(first_random, self._columns)},
            primitive_calls=self._calls["primitive"],
            schedule_calls=self._calls["schedule"],
            reveals=self._reveals,
            exposed=self._exposed,
            draws=self._draws,
            stack_bytes=self._follower.stack_bytes,
            trace=self._follower.finish(),
            **ending,
        )

    def _fill(self, span: range, source: Taint) -> range:
        """Put new inputs in memory, and return their columns."""
        first = self._columns
        for address in span[::4]:
            word = self._machine.leaf(Op.INPUT, self._columns, source)
            self._machine.write(address, min(4, span.stop - address), word)
            self._columns += 1
        return range(first, self._columns)

    def _open_call(self, kind: str) -> None:
        if all(call.kind != kind for call in self._open):
            back = self._follower.register(LR, "branch") & ~1
            stack = self._follower.register(SP, "address")
            self._open.append(_OpenCall(kind, self._machine.step_count, back, stack))
            self._machine.stop_at(back)

    def _close_calls(self, address: int) -> None:
        machine, stack = self._machine, self._follower.register(SP, "address")
        while self._open and (self._open[-1].back, self._open[-1].stack) == (address, stack):
            call = self._open.pop()
            steps = range(call.first_step, machine.step_count)
            self._calls[call.kind].append(steps)
            if call.kind == "reveal" and machine.known(word := machine.get(0)) is None:
                self._reveals.append(Reveal(steps, word))
                machine.replace(word, machine.constant(self._revealed))

    def _draw(self) -> None:
        """Stand in for the callback: fresh words, and junk wherever the ABI lets it leave some."""
        follower, machine, layout = self._follower, self._machine, self.layout
        start, stack = follower.register(1, "address"), follower.register(SP, "address")
        count, fails = (
            follower.register(2, "branch"),
            len(self._draws) == layout.operation.failing_draw,
        )
        self._draws.append(machine.step_count)
        for place in follower.within_reach(Taint.SHARE)[:1]:
            self._exposed.append((machine.step_count - 1, place))
        follower.leave_junk()
        try:
            if 4 * count > MAX_BYTES or start % 4 or layout.start <= start < stack:
                raise IndexError
            words = range(start, start + 4 * count)
            if fails:
                for address in words[::4]:
                    machine.write(address, 4, machine.leaf(Op.PUBLIC, 0, Taint.JUNK))
            else:
                self._fill(words, Taint.RANDOM)
        except IndexError:
            cause = f"it asks for {count:,} random words at {start:#x}, where they do not fit"
            raise follower.refusal(cause) from None
        if layout.operation.fallible:
            follower.set_register(0, int(fails))

    def _ending(self) -> dict[str, Any]:
        layout, machine = self.layout, self._machine
        places, flags = self._follower.residue()
        arguments = range(layout.stack, layout.start + FRAME_BYTES)
        left = [layout.name(place) for place in places if cell_address(place) not in arguments]
        outputs = {
            name: [machine.read(address, min(4, span.stop - address)) for address in span[::4]]
            for name, span in layout.outputs.items()
        }
        cells = (cell_address(place) for place in places if place >= len(CORE_PLACES))
        kept = tuple(cell for cell in cells if not layout.start <= cell < arguments.stop)
        status = machine.get(0)
        return {"outputs": outputs, "status": status, "residue": (*left, *flags), "kept": kept}
