"""Whether a netlist works under a set-up. A verdict on one that does not is about nothing."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.graph import reached, readers_of
from sharesmith._masked_rtl.setup.run import Pattern, RunSetup
from sharesmith._masked_rtl.simulate.bit_parallel import Bits
from sharesmith._masked_rtl.simulate.runs import RunSimulator, draw_secrets

_RUNS = 4096
_ACTIVITY_RUNS = 512
_MOST_WATCHED = 1 << 19
"""Nets times cycles, at 64 bytes each."""
_LONGEST_WAIT = 2048
_LOOK = "Look at the resets, the enables and the number of cycles"


class UnmetOutputError(InputError):
    def __init__(self, source: str, observation: str) -> None:
        super().__init__(
            f"{source}: an expected output is not met: {observation}. Correct the set-up or the "
            "design: a verdict needs one that works."
        )
        self.observation = observation


class Function(NamedTuple):
    """What a sample of runs showed."""

    runs: int
    expected_classes: int
    idle_flip_flops: tuple[int, ...]
    """Those that the shares are wired to, but never reach."""


def require_function(netlist: Netlist, run: RunSetup) -> Function:
    """Refuse a netlist that is idle, or whose outputs are wrong or depend on the masks."""
    rng = np.random.default_rng(0)
    runs = max(_RUNS, 8 * len(run.classes))
    if run.outputs:
        # One more class than the set-up has stands for any secret.
        classes = np.arange(runs) % (len(run.classes) + 1)
        secrets = draw_secrets(run, classes % len(run.classes), rng)
        free = classes == len(run.classes)
        secrets[free] = rng.integers(0, 2, secrets[free].shape, np.uint8)
        public = rng.integers(0, 2, (runs, len(run.public_bits)), np.uint8)
        simulator = RunSimulator(netlist, run)
        first, other_masks, other_secrets = (
            simulator.run(given, seed=seed, public=public, record=range(0)).results
            for seed, given in enumerate((secrets, secrets, np.roll(secrets, 1, axis=0)))
        )
        for number, (name, _, expected) in enumerate(run.classes):
            _require_expected(netlist, run, name, expected, first[classes == number])
        claimed = ~free if run.classes_only else slice(None)
        if (unsteady := (first != other_masks)[claimed].any(axis=0)).any():
            output = run.outputs[int(unsteady.argmax())]
            raise InputError(
                f"{run.source}: in cycle {output.cycle}, counted from 0, the shares of "
                f"{output.name} add up to a value that depends on the masks, so this is not how "
                f"{netlist.top} is used. Look at the cycle in which the outputs are read, at their "
                "shares, and at each input that is taken as a mask."
            )
        if (first == other_secrets).all():
            raise InputError(
                f"{run.source}: the outputs of {netlist.top} are the same whatever the secret, so "
                f"it is idle, or they are read in the wrong cycle. {_LOOK}."
            )
    checked = sum(any(bit is not None for bit in each.expected) for each in run.classes)
    return Function(runs, checked, _require_activity(netlist, run))


def _require_expected(
    netlist: Netlist, run: RunSetup, name: str, expected: Pattern, results: Bits
) -> None:
    fixed = [k for k, bit in enumerate(expected) if bit is not None]
    wrong = results[:, fixed] != np.array([expected[k] for k in fixed], np.uint8)
    if not wrong.any():
        return
    row, column = np.argwhere(wrong)[0]
    output = run.outputs[fixed[column]]
    stem = output.name.rpartition("[")[0]
    word = [k for k, each in enumerate(run.outputs) if each.name.rpartition("[")[0] == stem]
    got = sum(int(results[row, k]) << place for place, k in enumerate(word))
    wanted = sum(
        (int(results[row, k]) if expected[k] is None else expected[k] == 1) << place
        for place, k in enumerate(word)
    )
    raise UnmetOutputError(
        run.source,
        f"for the class {name}, {netlist.top} gives {stem or output.name} = {got:#x} in cycle "
        f"{output.cycle}, counted from 0, and not {wanted:#x}",
    )


def _require_activity(netlist: Netlist, run: RunSetup) -> tuple[int, ...]:
    """Return the flip-flops that the shares do not reach, unless that is all of them."""
    shares = run.shares
    inputs = sorted({net for _, net in shares})
    wired = reached(inputs, readers_of(netlist))
    flops = [flop.q for flop in netlist.flip_flops if flop.q in wired]
    # A long run is watched in the cycles after the first share, and then now and again.
    most = max(_MOST_WATCHED // (len(flops) + len(inputs)), 16)
    probed = sorted(run.probed_cycles)
    watch = {*range(shares[0][0], run.cycles)[:most], *range(0, run.cycles, run.cycles // most + 1)}
    watch.update(probed[:: len(probed) // most + 1])
    differs = _noticing(netlist, run, [*flops, *inputs], watch)
    ever = np.any(list(differs.values()), axis=0)
    idle = tuple(net for k, net in enumerate(flops) if not ever[k])
    if (flops and len(idle) == len(flops)) or (wired == set(inputs) and not run.outputs):
        raise InputError(
            f"{run.source}: {netlist.top} is idle under this set-up: no flip-flop takes in a share "
            f"in the {run.cycles:,} cycles of the run. {_LOOK}."
        )
    if not any(differs[cycle].any() for cycle in watch & run.probed_cycles):
        raise InputError(
            f"{run.source}: {netlist.top} holds no share in any cycle that is probed. Probe the "
            "cycles in which it works."
        )
    return idle


def is_stalled(netlist: Netlist, run: RunSetup) -> bool:
    """Whether the shares never get to an output, even long after the run, with its last inputs."""
    wired = reached((net for _, net in run.shares), readers_of(netlist))
    ports = (port for port in netlist.ports.values() if port.direction == "output")
    if not (outputs := [net for port in ports for net in port.nets if net in wired]):
        return False
    for more in (0, _LONGEST_WAIT):
        longer = replace(run, changes=run.changes + ({},) * more)
        cycles = range(longer.cycles)[:: longer.cycles * len(outputs) // (2 * _MOST_WATCHED) + 1]
        if any(nets.any() for nets in _noticing(netlist, longer, outputs, cycles).values()):
            return False
    return True


def _noticing(
    netlist: Netlist, run: RunSetup, nets: Sequence[int], cycles: Collection[int]
) -> dict[int, NDArray[np.bool_]]:
    """Change the shares and nothing else, and say which nets differ in each of some cycles."""
    rng, sharing = np.random.default_rng(0), sorted(run.sharing_masks)
    simulator = RunSimulator(netlist, run, nets)
    public = rng.integers(0, 2, (_ACTIVITY_RUNS, len(run.public_bits)), np.uint8)
    masks = rng.integers(0, 2, (_ACTIVITY_RUNS, len(run.mask_bits)), np.uint8)
    seen = []
    for _ in range(2):
        masks[:, sharing] = rng.integers(0, 2, (_ACTIVITY_RUNS, len(sharing)), np.uint8)
        secrets = rng.integers(0, 2, (_ACTIVITY_RUNS, len(run.secret_bits)), np.uint8)
        done = simulator.run(secrets, public=public, masks=masks, record=range(0), watch=cycles)
        seen.append(done.watched)
    return {cycle: np.any(seen[0][cycle] != seen[1][cycle], axis=1) for cycle in cycles}
