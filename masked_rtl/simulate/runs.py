"""Many runs of a netlist under its set-up, side by side and without glitches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_rtl.netlist.gates import Netlist, Port
from sharesmith._masked_rtl.setup.run import InputBit, RunSetup
from sharesmith._masked_rtl.simulate.bit_parallel import (
    RANDOM,
    Bits,
    Drive,
    NetlistSimulator,
    Sliced,
    slice_runs,
    unslice_runs,
)

_WATCHED = "watched nets"


@dataclass(frozen=True)
class Runs:
    toggles: NDArray[np.uint32]
    """By run and recorded cycle: the cells and flip-flops that differ from the cycle before."""
    results: Bits
    """By run: each of the set-up's output bits, unshared."""
    watched: Mapping[int, Sliced]
    """By cycle, then by watched net and word. `unslice_runs` makes bits of them."""


def draw_secrets(run: RunSetup, classes: NDArray[Any], rng: np.random.Generator) -> Bits:
    """Draw a secret for each run, by bit, from the class whose number is given for it."""
    patterns = [[2 if bit is None else bit for bit in each.secret] for each in run.classes]
    chosen = np.array(patterns, np.uint8)[classes]
    drawn: Bits = np.where(chosen == 2, rng.integers(0, 2, chosen.shape, np.uint8), chosen)
    return drawn


class RunSimulator:
    """It can report the values of the `watched` nets, which may be any."""

    def __init__(self, netlist: Netlist, run: RunSetup, watched: Sequence[int] = ()) -> None:
        self._run = run
        # Inputs that change together, and are fresh together, are driven as one port.
        histories = defaultdict(list)
        for cycle, changed in enumerate(run.changes):
            for net, bit in changed.items():
                histories[net].append((cycle, bit.is_fresh))
        self._groups: dict[tuple[tuple[int, bool], ...], list[int]] = defaultdict(list)
        for net, history in histories.items():
            self._groups[tuple(history)].append(net)
        self._read: dict[int, list[int]] = defaultdict(list)
        for output in run.outputs:
            self._read[output.cycle] += output.nets
        ports = [
            *(
                Port(f"in {k}", "input", tuple(nets))
                for k, nets in enumerate(self._groups.values())
            ),
            *(Port(f"out {cycle}", "output", tuple(nets)) for cycle, nets in self._read.items()),
            Port(_WATCHED, "output", tuple(watched)),
        ]
        if netlist.clock and netlist.clock in netlist.ports:
            ports.append(netlist.ports[netlist.clock])
        self.netlist = replace(netlist, ports={port.name: port for port in ports})
        """The netlist with the ports that `drives` names."""
        self._simulator = NetlistSimulator(self.netlist)

    def drives(
        self,
        secrets: Sliced,
        rng: np.random.Generator,
        masks_on: bool = True,
        public: Sliced | None = None,
        masks: Sliced | None = None,
    ) -> dict[str, dict[int, Drive]]:
        """Give the stimulus for secrets by bit and word. What is not given is drawn."""
        run, words = self._run, secrets.shape[1]
        if public is None:
            public = rng.integers(0, 2**64, (len(run.public_bits), words), np.uint64)
        if masks is None:
            masks = rng.integers(0, 2**64, (len(run.mask_bits), words), np.uint64)

        def drive(bits: list[InputBit]) -> Drive:
            if all(bit == InputBit(bit.constant) for bit in bits):
                return sum(bit.constant << k for k, bit in enumerate(bits))
            rows = np.zeros((len(bits), words), np.uint64)
            for row, bit in zip(rows, bits, strict=True):
                row ^= np.uint64(bit.constant * (2**64 - 1))
                for source, index in ((secrets, bit.secret), (public, bit.public)):
                    if index is not None:
                        row ^= source[index]
                for index in bit.masks if masks_on else ():
                    row ^= masks[index]
            return rows

        drives: dict[str, dict[int, Drive]] = defaultdict(dict)
        for k, (history, nets) in enumerate(self._groups.items()):
            ends = [*(cycle for cycle, _ in history[1:]), run.cycles]
            for (cycle, is_fresh), end in zip(history, ends, strict=True):
                if is_fresh:
                    drives[f"in {k}"] |= dict.fromkeys(range(cycle, end), RANDOM if masks_on else 0)
                else:
                    drives[f"in {k}"][cycle] = drive([run.changes[cycle][net] for net in nets])
        return drives

    def run(
        self,
        secrets: Bits,
        *,
        seed: int = 0,
        masks_on: bool = True,
        public: Bits | None = None,
        masks: Bits | None = None,
        record: range | None = None,
        watch: Iterable[int] = (),
    ) -> Runs:
        """Simulate one run for each row of `secrets`.

        The seed gives the fresh masks, and the public bits and other masks unless these are given
        by run too. All masks are 0 unless `masks_on`. Toggles are counted in the cycles of `record`
        (by default all), and the watched nets are read in those of `watch`.
        """
        run, runs, sliced = self._run, len(secrets), slice_runs(secrets)
        given = (None if bits is None else slice_runs(bits) for bits in (public, masks))
        drives = self.drives(sliced, np.random.default_rng([seed, 1]), masks_on, *given)
        probes = {f"out {cycle}": [cycle] for cycle in self._read} | {_WATCHED: list(watch)}
        done = self._simulator.run(
            runs, run.cycles, drives, record=record, probes=probes, seed=seed
        )
        shares = {cycle: iter(done.outputs[f"out {cycle}"][cycle]) for cycle in self._read}
        results = np.zeros((len(run.outputs), sliced.shape[1]), np.uint64)
        for row, output in zip(results, run.outputs, strict=True):
            row ^= np.uint64(output.is_inverted * (2**64 - 1))
            for _ in output.nets:
                row ^= next(shares[output.cycle])
        return Runs(done.toggles, unslice_runs(results, runs), done.outputs[_WATCHED])
