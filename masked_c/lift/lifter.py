"""Lifting a compiled S-box: run it once, on symbolic shares, and keep what it did."""

from __future__ import annotations

from functools import cache

from sharesmith._base.files import PathLike
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.interrupts import Entry
from sharesmith._masked_c.lift.places import CORE_PLACES, cell_address, effect_of
from sharesmith._masked_c.lift.program import LiftError, Transition, WordProgram
from sharesmith._masked_c.lift.signature import Frame
from sharesmith._masked_c.lift.symbolic_run import SymbolicRun
from sharesmith._masked_c.lift.words import Op, Taint, Word
from sharesmith._masked_c.setup.sbox import Signature

__all__ = ["LiftError", "Signature", "WordProgram", "lift_function"]

MAX_STEPS = 1_000_000
_ADVICE = "Declare tables const, and pass nothing but y, x and rnd"
_SIZES = {"x": "--shares and --bits-in", "y": "--shares and --bits-out", "rnd": "--random-bits"}


def lift_function(
    elf: PathLike | Image, signature: Signature, entry: Entry | None = None
) -> WordProgram:
    """Follow one call through its loops and callees. Raises `LiftError` where that is not possible.

    Control flow and addresses must be the same for all inputs, so one run covers every input.
    With an `entry`, interrupts may come.
    """
    image = elf if isinstance(elf, Image) else Image(elf)
    frame = Frame(image.free_space(Frame(0).end), signature.in_place)
    arrays = _Arrays(signature, frame)
    follower = SymbolicRun(image, signature.function, frame.stack, arrays.stray, _ADVICE)
    machine = follower.machine
    for cells in arrays.cells.values():
        machine.map_buffer(cells.start, 4 * len(cells))
    for index, cell in enumerate([*arrays.cells["x"], *arrays.cells["rnd"]]):
        source = Taint.SHARE if cell in arrays.cells["x"] else Taint.RANDOM
        machine.write(cell, 4, machine.leaf(Op.INPUT, index, source))
    if entry:
        follower.allow_interrupts(entry, arrays.name)
    follower.start(frame.caller, frame.y, frame.x, frame.rnd)
    follower.run(MAX_STEPS)

    outputs = tuple(machine.read(cell, 4) for cell in arrays.cells["y"])
    unwritten = len(set(arrays.cells["y"]) - set(machine.written()))
    places, flags = follower.residue()
    left = [place for place in places if cell_address(place) not in range(frame.x, frame.rnd)]
    stack_bytes, trace = follower.stack_bytes, follower.finish()
    name, effect = cache(arrays.name), cache(effect_of)
    ops = list(Op)
    return WordProgram(
        signature=signature,
        words=tuple(Word(ops[op], first, second) for op, first, second in trace.words.tolist()),
        taints=tuple(trace.taints.tolist()),
        steps=tuple(map(trace.executed, range(len(trace.steps)))),
        transitions=tuple(
            Transition(step, effect(place), name(place), old, new)
            for step, place, old, new in trace.transitions.tolist()
        ),
        outputs=outputs,
        unwritten=unwritten,
        residue=(*map(name, left), *flags),
        stack_bytes=stack_bytes,
        interrupts=trace.interrupts,
        source_line=image.source,
    )


class _Arrays:
    """The addresses of the words of x, y and rnd."""

    def __init__(self, signature: Signature, frame: Frame) -> None:
        self._signature, self._frame = signature, frame
        self.cells = {
            "x": range(frame.x, frame.x + 4 * signature.shares * signature.bits_in, 4),
            "y": range(frame.y, frame.y + 4 * signature.shares * signature.bits_out, 4),
            "rnd": range(frame.rnd, frame.rnd + 4 * signature.random_bits, 4),
        }

    def name(self, place: int) -> str:
        if place < len(CORE_PLACES):
            return CORE_PLACES[place]
        address = cell_address(place)
        for array, width in (("y", self._signature.bits_out), ("x", self._signature.bits_in)):
            if address in self.cells[array]:
                share, bit = divmod(self.cells[array].index(address), width)
                return f"{array}[{share}][{bit}]"
        if self._frame.start <= address < self._frame.stack:
            return f"the stack, {self._frame.stack - address} bytes down"
        return f"{address:#x}"

    def stray(self, address: int) -> str:
        near = [(cells.start, name) for name, cells in self.cells.items() if cells.start <= address]
        if not near or address >= self._frame.end:
            return (
                f"it reaches {address:#x}, outside its arguments, its stack and the file. "
                "Take all randomness from rnd, and touch no device"
            )
        start, name = max(near)
        return (
            f"it reaches word {(address - start) // 4} of {name}, which has "
            f"{len(self.cells[name])}. Check {_SIZES[name]}"
        )
