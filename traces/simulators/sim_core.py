"""`sim-rtl` for a cipher: the switching activity of its mapped core, one sample a cycle."""

from __future__ import annotations

from bisect import bisect_right
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError, require_integer
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty
from sharesmith._masked_rtl.netlist.yosys import synthesize
from sharesmith._masked_rtl.simulate.bit_parallel import RANDOM, Drive, NetlistSimulator, Sliced
from sharesmith._masked_rtl.simulate.core_inputs import Change, find_wrong_output, plan_requests
from sharesmith._traces.campaign.cipher_experiment import CipherExperiment
from sharesmith._traces.campaign.fixed_vs_random import Batch, Campaign, Origin
from sharesmith._traces.simulators.netlist import DEFAULT_NOISE

_MASK_STREAM, _NOISE_STREAM = 1, 2
_MODEL = (
    "A sample is the number of gates and flip-flops of the mapped netlist that switch in one "
    "clock cycle, plus Gaussian noise. The core starts from reset and never stalls. It has no "
    "glitches, no wire loads and no coupling."
)
_WHOLE = "This core's rounds cannot be told apart, so the trace covers the whole operation."


class CoreSimulator:
    """A `Target`. Cycles count from the one in which the core is reset."""

    origin: Origin = "simulated"
    block_size = 8192

    def __init__(
        self, experiment: CipherExperiment, *, noise: float | None = None, liberty: Liberty = None
    ) -> None:
        design, marker = experiment.design, experiment.probe_values[0]
        netlist = synthesize(design.verilog, design.top, liberty=liberty)
        requests = [experiment.request(marker)]
        if wrong := find_wrong_output(design, netlist, requests):
            raise InputError(
                f"{design.top} does not compute {design.cipher.name}, so its traces would mean "
                f"nothing. {wrong} Run 'sharesmith verify' on {design.directory}."
            )
        plan = plan_requests(design, netlist, requests)
        self._experiment, self._places = experiment, plan.places
        self._noise = DEFAULT_NOISE if noise is None else noise
        self._simulator = NetlistSimulator(netlist)
        self._widths = {name: len(port.nets) for name, port in netlist.ports.items()}
        self._starts = [c for c, place in enumerate(plan.places) if place.endswith("_stage1")]
        is_mapped = len(self._starts) == len(experiment.placement.layers)
        if is_mapped:
            self._cycles, judged = self._windows()
        else:
            self._starts, self._cycles, judged = [], range(plan.cycles), range(plan.cycles)
        self.samples = len(self._cycles)
        first = self._cycles.start
        self.nonlinear_window = range(judged.start - first, judged.stop - first)
        self._markers = {
            name: int.from_bytes(getattr(requests[0], name), "little") for name in experiment.varied
        }
        self._changes = [
            change._replace(cycle=cycle)
            for change in plan.changes
            if (cycle := self._arrival(change)) < self._cycles.stop
        ]
        has_seed = "seed" in netlist.ports
        self._seed_cycles = [c for c in plan.seed_cycles if has_seed and c < self._cycles.stop]
        model = " ".join([experiment.summary, *[_WHOLE] * (not is_mapped), _MODEL])
        self.settings: dict[str, Any] = {"model": model, "noise": self._noise, "first_cycle": first}

    def capture_block(self, campaign: Campaign, block: int, count: int) -> Batch:
        require_integer("The traces of a block", count, 1, self.block_size)
        labels, values = self._experiment.draw(campaign, block, -(-count // 64) * 64)
        generator = campaign.generator(block, _MASK_STREAM)
        varied = {name: _sliced(values[:, part]) for name, part in self._experiment.varied.items()}
        drives = self._drives(varied, generator if campaign.masks else None)
        # One idle cycle comes first, so that the inputs of cycle 0 toggle too.
        later = {port: {c + 1: v for c, v in by_cycle.items()} for port, by_cycle in drives.items()}
        toggles = self._simulator.run(
            count,
            self._cycles.stop + 1,
            later,
            record=range(self._cycles.start + 1, self._cycles.stop + 1),
            seed=int(generator.integers(1 << 63)),
        ).toggles
        traces = campaign.generator(block, _NOISE_STREAM).standard_normal(toggles.shape, np.float32)
        traces *= self._noise
        traces += toggles
        return Batch(traces, labels[:count], {"input": values[:count]})

    def describe_sample(self, sample: int) -> str:
        cycle = self._cycles[require_integer("sample", sample, 0, self.samples - 1)]
        parts = [f"cycle {cycle}"]
        if place := self._places[cycle]:
            parts.append(f"the controller at {place}")
        if layers := bisect_right(self._starts, cycle):
            parts.append(
                f"in or after round {self._experiment.placement.round_numbers[layers - 1]}"
            )
        return ", ".join(parts)

    def _windows(self) -> tuple[range, range]:
        """Return the cycles that are recorded, and those in which the control is judged.

        A register's toggles fall in the cycle after the one that computes it. So a layer's first
        cycle shows the load before it, and the next layer's first shows the end of its round.
        """
        placement, starts, cycles = self._experiment.placement, self._starts, len(self._places)

        def result(layer: int) -> int:
            cycle = starts[layer] + 1
            while cycle < cycles - 1 and "_stage" in self._places[cycle] and cycle not in starts:
                cycle += 1
            return min(cycle, cycles - 1)

        shown, judged = placement.shown, placement.judged
        first = result(shown.start - 1) - 1 if shown.start else 0
        stop = starts[shown.stop] + 1 if shown.stop < len(starts) else cycles
        last = result(judged.stop - 1)
        return range(first, stop), range(min(starts[judged.start] + 1, last), last + 1)

    def _arrival(self, change: Change) -> int:
        """The first block waits on its port from the start. Hold it back, to record its arrival."""
        is_held_back = self._experiment.window == "first" and change.name == "message"
        if is_held_back and change.value == self._markers.get(change.name):
            return max(change.cycle, self._cycles.start)
        return change.cycle

    def _drives(
        self, varied: dict[str, Sliced], masks: np.random.Generator | None
    ) -> dict[str, dict[int, Drive]]:
        drives: dict[str, dict[int, Drive]] = {}
        words = next(iter(varied.values())).shape[1]
        for cycle, name, ports, value in self._changes:
            shares: list[Drive] = [varied[name] if value == self._markers.get(name) else value]
            if masks and ports[1:]:
                width = self._widths[ports[0]]
                # Always a whole block's, so that fewer traces are the first of more.
                shape = (len(ports) - 1, width, self.block_size // 64)
                drawn = masks.bit_generator.random_raw(shape)[..., :words]
                plain = shares[0] if isinstance(shares[0], np.ndarray) else _spread(value, width)
                shares = [np.bitwise_xor.reduce(drawn) ^ plain, *drawn]
            for port, share in zip(ports, shares, strict=False):
                drives.setdefault(port, {})[cycle] = share
        if masks and self._seed_cycles:
            drives["seed"] = dict.fromkeys(self._seed_cycles, RANDOM)
        return drives


def _spread(value: int, width: int) -> Sliced:
    data = np.frombuffer(value.to_bytes(-(-width // 8), "little"), np.uint8)
    return -np.unpackbits(data, count=width, bitorder="little").astype(np.uint64)[:, None]


def _sliced(values: NDArray[np.uint8]) -> Sliced:
    """Turn bytes by run into words by bit, through transpositions of 8 by 8 bits."""
    size = values.shape[1]
    tiles = np.ascontiguousarray(values.T).view("<u8").copy()
    for shift, mask in ((7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0xF0F0F0F0)):
        swapped = (tiles ^ tiles >> np.uint64(shift)) & np.uint64(mask)
        tiles ^= swapped ^ swapped << np.uint64(shift)
    by_bit = tiles.view(np.uint8).reshape(size, -1, 8).swapaxes(1, 2)
    return np.ascontiguousarray(by_bit).reshape(8 * size, -1).view("<u8")
