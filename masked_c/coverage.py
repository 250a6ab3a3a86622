"""Which instructions some runs have left out, in the functions that they entered."""

from __future__ import annotations

import numpy as np

from sharesmith._masked_c.decode import decode
from sharesmith._masked_c.elf import Image
from sharesmith._masked_c.trace import Trace
from sharesmith._masked_c.words import Source

_PADDING = ("nop", "udf", "mov r8, r8", "movs r0, r0")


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
        touches[steps[(trace.sources[old] | trace.sources[new]) & Source.SHARE != 0]] = True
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
        missed, address = [], span.start
        while address < span.stop:
            code = b"" if self._image.is_data(address) else self._image.instruction(address)
            is_new = code and address not in self._executed
            if is_new and not decode(code).text.startswith(_PADDING):
                missed.append(address)
            address += len(code) or 2
        return missed
