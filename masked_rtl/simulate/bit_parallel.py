"""Bit-parallel simulation of a gate netlist, without glitches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Final, Literal

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native
from sharesmith._base.simd import chosen_kernel
from sharesmith._base.tools import usable_cores
from sharesmith._masked_rtl.netlist.gates import Netlist, Port
from sharesmith._share_gen.gf2 import normal_forms, set_bits

Bits = NDArray[np.uint8]
Sliced = NDArray[np.uint64]
"""Bits whose last axis is of words: run r is bit r % 64 of word r // 64."""
RANDOM: Final = "random"
Drive = int | Sliced | Literal["random"]
"""A port's value: one for all runs, sliced words by bit, or new uniform bits in every run."""
_WORDS_PER_GROUP = 8


@dataclass(frozen=True)
class Simulation:
    """What each run did, once its nets had settled.

    `toggles` counts, by run and recorded cycle, the cell and flip-flop outputs that differ from the
    cycle before; it is 0 in the first. `outputs` is by port and cycle, then by bit and word.
    """

    toggles: NDArray[np.uint32]
    outputs: Mapping[str, Mapping[int, Sliced]]


class NetlistSimulator:
    """Runs a netlist from power-up, where a flip-flop with no initial value holds 0."""

    def __init__(self, netlist: Netlist) -> None:
        self._netlist = netlist
        ports = netlist.ports.values()
        self._inputs = [port for port in ports if port.direction == "input"]
        self._outputs = [port for port in ports if port.direction == "output"]
        cells = [
            (
                cell.output,
                [[cell.inputs[k] for k in term] for term in _terms(cell.truth, len(cell.inputs))],
            )
            for cell in netlist.cells
        ]
        self._native = _native.GateSimulator(
            netlist.nets,
            cells,
            [(flop.d, flop.q, bool(flop.initial)) for flop in netlist.flip_flops],
            [port.nets for port in self._inputs],
            [port.nets for port in self._outputs],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._netlist,)

    def run(
        self,
        runs: int,
        cycles: int,
        drives: Mapping[str, Mapping[int, Drive]],
        *,
        record: range | None = None,
        probes: Mapping[str, Sequence[int]] | None = None,
        seed: int = 0,
    ) -> Simulation:
        """Simulate many runs side by side.

        `drives` gives, by port and cycle, the value that an input takes then and holds afterwards;
        it is 0 at first. Toggles are counted in the cycles of `record` (by default all), and
        `probes` names the cycles in which each output is wanted. Random bits depend on the seed,
        the run and the random drives before them: not on `runs`, the cores or the kernel.
        """
        record = range(cycles) if record is None else record
        if record.step != 1 or not 0 <= record.start <= record.stop <= cycles:
            raise ValueError(f"{record} is no window of {cycles} cycles")
        words = -(-runs // 64)
        given = [
            (cycle, index, *_encoded(port, drives[port.name][cycle], words))
            for cycle, index, port in _in_time_order(drives, self._inputs, cycles)
        ]
        wanted = _in_time_order(probes or {}, self._outputs, cycles)
        toggles, probed = self._native.run(
            runs,
            cycles,
            (record.start, record.stop),
            given,
            [(cycle, index) for cycle, index, _ in wanted],
            seed,
            chosen_kernel(),
            usable_cores(),
        )
        groups, bits = -(-words // _WORDS_PER_GROUP), sum(len(port.nets) for *_, port in wanted)
        by_bit = probed.reshape(groups, bits, _WORDS_PER_GROUP).swapaxes(0, 1)
        rows = by_bit.reshape(bits, groups * _WORDS_PER_GROUP)[:, :words]
        rows[:, -1:] &= np.uint64((1 << (runs - 1) % 64 + 1) - 1)
        outputs: dict[str, dict[int, Sliced]] = {name: {} for name in probes or {}}
        for cycle, _, port in wanted:
            outputs[port.name][cycle], rows = rows[: len(port.nets)], rows[len(port.nets) :]
        return Simulation(toggles.reshape(runs, len(record)), outputs)


def slice_runs(bits: Bits) -> Sliced:
    """Turn bits whose first axis is of runs into sliced words."""
    padded = np.zeros((*bits.shape[1:], -(-len(bits) // 64) * 64), np.uint8)
    np.bitwise_and(np.moveaxis(bits, 0, -1), 1, out=padded[..., : len(bits)])
    return np.packbits(padded, axis=-1, bitorder="little").view("<u8")


def slice_bytes(values: NDArray[np.uint8]) -> Sliced:
    """Turn bytes by run into words by bit, through transpositions of 8 by 8 bits."""
    runs, size = values.shape
    by_byte = np.zeros((size, -(-runs // 64) * 64), np.uint8)
    by_byte[:, :runs] = values.T
    tiles = by_byte.view("<u8")
    for shift, mask in ((7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0xF0F0F0F0)):
        swapped = (tiles ^ tiles >> np.uint64(shift)) & np.uint64(mask)
        tiles ^= swapped ^ swapped << np.uint64(shift)
    by_bit = tiles.view(np.uint8).reshape(size, -1, 8).swapaxes(1, 2)
    return np.ascontiguousarray(by_bit).reshape(8 * size, -1).view("<u8")


def unslice_runs(words: Sliced, runs: int) -> Bits:
    """Undo `slice_runs`."""
    as_bytes = np.ascontiguousarray(words, "<u8").view(np.uint8)
    return np.moveaxis(np.unpackbits(as_bytes, axis=-1, count=runs, bitorder="little"), -1, 0)


def _in_time_order(
    named: Mapping[str, Iterable[int]], ports: Sequence[Port], cycles: int
) -> list[tuple[int, int, Port]]:
    """List each cycle of each named port, with the port's index."""
    indices = {port.name: index for index, port in enumerate(ports)}
    if unknown := named.keys() - indices.keys():
        raise ValueError(f"{sorted(unknown)} are not among the ports {sorted(indices)}")
    events = sorted({(cycle, indices[name]) for name, times in named.items() for cycle in times})
    if events and not 0 <= events[0][0] <= events[-1][0] < cycles:
        raise ValueError(f"a port is named outside the {cycles} cycles")
    return [(cycle, index, ports[index]) for cycle, index in events]


def _encoded(port: Port, drive: Drive, words: int) -> tuple[bytes | None, Sliced | None]:
    width = len(port.nets)
    if isinstance(drive, np.ndarray):
        if drive.shape == (width, words) and drive.dtype == np.uint64:
            return None, drive.ravel()
    elif isinstance(drive, str):
        if drive == RANDOM:
            return None, None
    elif 0 <= drive < 1 << width:
        return bytes(int(drive) >> bit & 1 for bit in range(width)), None
    raise ValueError(f"the stimulus does not fit {port.name}: {width} bits of {words} words")


@cache
def _terms(truth: int, width: int) -> list[list[int]]:
    """Return the products of a truth table's algebraic normal form, as lists of its inputs."""
    (form,) = normal_forms([truth >> row & 1 for row in range(1 << width)], 1)
    return [list(set_bits(term)) for term in set_bits(form)]
