"""Which instructions some runs have left out, in the functions that they entered."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.instructions.decode import Instruction, decode
from sharesmith._masked_c.lift.trace import Trace
from sharesmith._masked_c.lift.words import Taint

_NO_FALL_THROUGH = re.compile(r"(b|bx|tbb|tbh|udf)(\.w)? |(ldr|mov|add)(\.w)? pc,|(pop|ldm).*pc\}")
_COMPUTED_JUMP = re.compile(r"tb[bh] |(mov|add) pc,|ldr(\.w)? pc, \[r")
_PADDING = ("nop", "udf", "mov r8, r8")


class Coverage:
    """A function touches shares if it has moved a word made of one into or out of any place."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._executed: set[int] = set()
        self._touching: set[int] = set()

    def add(self, trace: Trace) -> None:
        self._executed.update(np.unique(trace.addresses).tolist())
        steps, _, old, new = trace.transitions.T
        touches = np.zeros(len(trace.steps), dtype=bool)
        touches[steps[(trace.taints[old] | trace.taints[new]) & Taint.SHARE != 0]] = True
        self._touching.update(np.unique(trace.addresses[touches]).tolist())

    def missed(self) -> tuple[list[int], list[int]]:
        """Return those of the functions that touch shares, and those of the others."""
        touching: list[int] = []
        others: list[int] = []
        for span in self._image.function_spans():
            if not self._executed.isdisjoint(span):
                missed = others if self._touching.isdisjoint(span) else touching
                missed += self._missed_in(span)
        return touching, others

    def _missed_in(self, span: range) -> list[int]:
        """Leave out what nothing leads to, such as GCC's epilogue after a naked function."""
        code = dict(self._instructions(span))
        jumps_anywhere = any(_COMPUTED_JUMP.match(found.text) for found in code.values())
        reached, conditional = set(), 0
        for address, found in code.items():
            if address in self._executed or address in reached:
                if conditional or not _NO_FALL_THROUGH.match(found.text):
                    reached.add(address + found.size)
                if found.mnemonic != "bl" and (target := found.target(address)) is not None:
                    reached.add(target)
            conditional = len(found.conditions) or max(0, conditional - 1)
        return [
            address
            for address, found in code.items()
            if address not in self._executed
            and (address in reached or (jumps_anywhere and not found.text.startswith(_PADDING)))
        ]

    def _instructions(self, span: range) -> Iterator[tuple[int, Instruction]]:
        address = span.start
        while address < span.stop:
            code = b"" if self._image.is_data(address) else self._image.instruction(address)
            if code:
                yield address, decode(code)
            address += len(code) or 2
