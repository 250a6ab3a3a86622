"""A configured FPGA, simulated at its pins from its netlist of LUTs."""

from __future__ import annotations

import ctypes
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.fpga.boards import DATA, FpgaBoard
from sharesmith._masked_rtl.netlist.gates import ONE, Netlist

Words = NDArray[np.uint32]
_BUFFER = 0b10


@dataclass(frozen=True)
class Waves:
    """After each step: the output pins as a word, with the trigger in bit 0, and the nets that
    switched. `states` holds the flip-flops in the first cycles in which the trigger was high.
    """

    pins: Words
    toggles: Words
    states: NDArray[np.uint8]


class MappedChip:
    """It starts as after configuration, and has no glitches. A step is a cycle of any clock."""

    steps_per_cycle = 1

    def __init__(self, netlist: Netlist, board: FpgaBoard, *, kept_cycles: int = 0) -> None:
        self._kept = kept_cycles, len(netlist.flip_flops)
        values, points = np.zeros((2, netlist.nets), np.uint8)
        truths = np.zeros(netlist.nets, np.uint64)
        values[ONE] = 1
        reads = [(cell.output, cell.inputs, cell.truth) for cell in netlist.cells]
        for flip_flop in netlist.flip_flops:
            values[flip_flop.q] = flip_flop.initial or 0
            reads.append((flip_flop.q, (flip_flop.d,), _BUFFER))
        readers: list[list[int]] = [[] for _ in range(netlist.nets)]
        for output, inputs, truth in reads:
            truths[output] = truth
            for pin, net in enumerate(inputs):
                readers[net].append(8 * output + pin)
                points[output] |= values[net] << pin
        inputs, outputs = (
            tuple(net for name in names for net in netlist.ports[name].nets)
            for names in (board.inputs, board.outputs)
        )
        self._arrays: list[NDArray[Any]] = [
            np.array(inputs, np.uint32),
            np.array(outputs, np.uint32),
            np.cumsum([0, *map(len, readers)], dtype=np.uint32),
            np.array([entry for entries in readers for entry in entries], np.uint32),
            truths,
            values,
            points,
            np.full(netlist.nets // 64 + 1, 2**64 - 1, np.uint64),
            np.zeros(netlist.nets, np.uint32),
        ]
        first_cell = netlist.nets - len(netlist.cells)
        sizes = first_cell - len(netlist.flip_flops), first_cell, netlist.nets
        # The fields of `Chip` in chip.c.
        fields = [("sizes", ctypes.c_int64 * 5), ("arrays", ctypes.c_void_p * len(self._arrays))]
        self._chip = type("Fields", (ctypes.Structure,), {"_fields_": fields})(
            (*sizes, len(inputs), len(outputs)), tuple(array.ctypes.data for array in self._arrays)
        )

    def play(self, driven: Words) -> Waves:
        """Apply each word to the input pins, for one step."""
        driven = np.ascontiguousarray(driven, np.uint32)
        pins, toggles = np.empty((2, len(driven)), np.uint32)
        states = np.empty(self._kept, np.uint8)
        arrays = driven.ctypes.data, pins.ctypes.data, toggles.ctypes.data
        kept = _native_play()(
            ctypes.byref(self._chip), len(driven), *arrays, len(states), states.ctypes.data
        )
        return Waves(pins, toggles, states[:kept])


@cache
def _native_play() -> Any:
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        library = Path(folder, "chip.so")
        run_tool("cc", ["-O2", "-shared", "-fPIC", "-o", library, DATA / "chip.c"])
        play = ctypes.CDLL(str(library)).play
    pointer, size = ctypes.c_void_p, ctypes.c_int64
    play.argtypes, play.restype = [pointer, size, pointer, pointer, pointer, size, pointer], size
    return play
