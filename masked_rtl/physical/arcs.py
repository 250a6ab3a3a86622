"""The delay and the energy of each way in which a net can change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_rtl.physical.buffers import Buffered, Part, clock_pin
from sharesmith._masked_rtl.physical.tables import FALL, RISE, Floats, total

Indices = NDArray[np.intp]
_SLEW_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Arcs:
    """A row for each of `sources`, then for each input of each gate; a column for fall and rise.

    Sources are the inputs and the flip-flops' outputs. `nets` is the net that a row changes.
    `switching` charges its load; `internal` is spent inside its driver and the cells that it feeds.
    """

    sources: list[int]
    nets: Indices
    delays: Floats
    switching: Floats
    internal: Floats


@dataclass(frozen=True)
class _Batch:
    """The same arc in all cells of one kind. `causes` are the nets at its input pin."""

    kind: str
    pin: str
    output: str
    rows: Indices
    causes: Indices
    nets: Indices


def find_arcs(circuit: Buffered, *, with_energy: bool = True) -> Arcs:
    """Without energy, `internal` is zero, and the library needs no power tables."""
    library, loads = circuit.library, circuit.loads
    sources = circuit.nets("input")
    batches = _batches(circuit, first_row=len(sources))
    nets = np.zeros(len(sources) + sum(len(batch.rows) for batch in batches), np.intp)
    nets[: len(sources)] = sources
    sources += [net for part in circuit.storage for net in part.outputs.values()]
    slews = _slews(circuit, batches)
    delays, internal = np.zeros((2, len(nets), 2))
    for batch in batches:
        nets[batch.rows] = batch.nets
        load, arriving = loads[batch.nets], slews[batch.causes]
        for edge in (FALL, RISE):
            path = batch.kind, batch.pin, batch.output, edge
            arcs, energy = library.arcs(*path), library.output_energy(*path) if with_energy else []
            for arc in arcs:
                slew = arriving[:, arc.causes].mean(axis=1)
                delays[batch.rows, edge] += arc.delay(load, slew) / len(arcs)
                internal[batch.rows, edge] += total(energy, load, slew) / len(arcs)
    if with_energy:
        internal += _input_energies(circuit, slews)[nets]
    switching = np.repeat(loads[nets, None] * library.volts**2 / 2, 2, axis=1)
    return Arcs(sources, nets, delays, switching, internal)


def _batches(circuit: Buffered, first_row: int) -> list[_Batch]:
    def paths() -> Iterator[tuple[Part, str, str, int]]:
        for part in circuit.storage:
            # The constant net 0 stands for the clock: no arc changes its slew either.
            for output in part.outputs:
                yield part, clock_pin(circuit.library, part.kind), output, 0
        for part in circuit.gates:
            (output,) = part.outputs
            for pin, net in part.inputs.items():
                yield part, pin, output, net

    found = defaultdict(list)
    for row, (part, pin, output, cause) in enumerate(paths(), first_row):
        found[part.kind, pin, output].append((row, cause, part.outputs[output]))
    return [_Batch(*key, *np.array(rows, np.intp).T) for key, rows in found.items()]


def _slews(circuit: Buffered, batches: list[_Batch]) -> Floats:
    """Return each net's slowest fall and rise, as static timing takes them.

    A gate's slew depends little on its input's, so a few passes over all gates settle them.
    """
    arcs = [
        (batch, edge, arc)
        for batch in batches
        for edge in (FALL, RISE)
        for arc in circuit.library.arcs(batch.kind, batch.pin, batch.output, edge)
    ]
    slews = np.full((len(circuit.loads), 2), circuit.buffer.slew)
    start = slews.copy()
    for batch in batches:
        start[batch.nets] = 0
    while True:
        new = start.copy()
        for batch, edge, arc in arcs:
            slew = arc.slew(circuit.loads[batch.nets], slews[batch.causes][:, arc.causes].max(1))
            new[batch.nets, edge] = np.maximum(new[batch.nets, edge], slew)
        if np.allclose(new, slews, rtol=_SLEW_TOLERANCE, atol=0, equal_nan=True):
            return new
        slews = new


def _input_energies(circuit: Buffered, slews: Floats) -> Floats:
    """Return what each net's fall and rise cost inside the cells that read it."""
    readers = defaultdict(list)
    for part in (*circuit.gates, *circuit.storage):
        for pin, net in part.inputs.items():
            readers[part.kind, pin].append(net)
    energies = np.zeros_like(slews)
    for (kind, pin), nets in readers.items():
        for edge in (FALL, RISE):
            tables = circuit.library.input_energy(kind, pin, edge)
            np.add.at(energies[:, edge], nets, total(tables, 0, slews[nets, edge]))
    return energies
