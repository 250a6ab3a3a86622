"""Simulated runs that differ only in their masks, to show what depends on those."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_rtl.netlist.gates import Netlist, Port
from sharesmith._masked_rtl.simulate.bit_parallel import RANDOM, Drive, NetlistSimulator, Sliced
from sharesmith._verify.netlist.roles import Roles

Flags = NDArray[np.bool_]
PULSE_CYCLES = 5
"""A schedule's pulses are over by this cycle."""
_SCHEDULES = 128
_SECRETS_BY_SCHEDULE, _SECRETS = 16, 256
_BATCH_WORDS = 1 << 22
_ALL = np.uint64((1 << 64) - 1)


class MaskTrials:
    """A schedule gives each public input a value in each cycle; all are tried on the same secrets.

    The 64 lanes of a word have one schedule and one secret, and their own sharings and masks.
    Registers with no initial value start at 0.
    """

    def __init__(self, netlist: Netlist, roles: Roles, cycles: int) -> None:
        self.cycles = cycles
        self._roles = roles
        self._rng = np.random.default_rng(0)
        self._control = _schedules(netlist, roles, cycles, self._rng)
        self.schedules = self._control.shape[-1]
        self.secrets = _SECRETS_BY_SCHEDULE if self.schedules > 1 else _SECRETS
        # An AND or an OR of many bits only changes where nearly all are equal.
        densities = np.resize([0, 1, 0.5, 0.5, 0.5, 0.5, 0.1, 0.9], self.secrets)
        self._held = self._rng.random((len(roles.secrets), self.secrets)) < densities
        self._weights = np.random.default_rng(1).integers(
            1 << 64, size=(len(roles.outputs), 1, self.secrets), dtype="u8"
        )
        inputs = {
            "control": [net for name in roles.public for net in netlist.ports[name].nets],
            "shares": roles.shares,
            **{f"mask {net}": [net] for net in roles.random},
        }
        outputs = {
            "outputs": [net for shares in roles.outputs for net in shares],
            "registers": [flip_flop.q for flip_flop in netlist.flip_flops],
        }
        ports = [Port(name, "input", tuple(nets)) for name, nets in inputs.items() if nets]
        ports += [Port(name, "output", tuple(nets)) for name, nets in outputs.items() if nets]
        self._widths = {name: len(nets) for name, nets in (inputs | outputs).items()}
        self._simulator = NetlistSimulator(replace(netlist, ports={p.name: p for p in ports}))

    def unshared(self, is_fresh: bool, held_masks: Collection[int]) -> tuple[Flags, Sliced]:
        """Unshare the outputs, with a sharing that stays unless `is_fresh`.

        Return, by cycle, schedule and output bit, whether no mask changed the value, and a hash of
        the values that the secrets gave it. That is 0 if they all gave the same.
        """
        bits, weights = len(self._roles.outputs), self._weights
        settled, hashes = [], []
        for words in self._batches("outputs", self.secrets, is_fresh, held_masks):
            by_share = words.reshape(self.cycles, bits, -1, *words.shape[2:])
            value = np.bitwise_xor.reduce(by_share, axis=2)
            settled.append(((value == 0) | (value == _ALL)).all(axis=-1))
            value &= np.uint64(1)
            hashes.append((value * weights).sum(axis=-1) * (value != value[..., :1]).any(axis=-1))
        return np.concatenate(settled, -1).swapaxes(1, 2), np.concatenate(hashes, -1).swapaxes(1, 2)

    def copies_a_secret(self, hashes: Sliced) -> Flags:
        """Say which hashes of `unshared` are those of an input bit, or of its inverse."""
        copies = (self._weights * np.concatenate([self._held, ~self._held])).sum(axis=-1)
        return np.stack([np.isin(hashes[..., bit], c) for bit, c in enumerate(copies)], axis=-1)

    def fingerprints(self) -> Sliced:
        """Unshare the outputs, up to inversion, on 64 held inputs that all schedules have."""
        drives: dict[str, dict[int, Drive]] = {}
        for name in ("shares", *(f"mask {net}" for net in self._roles.random)):
            words = self._rng.integers(1 << 64, size=(self._widths[name], 1), dtype=np.uint64)
            drives[name] = {0: np.repeat(words, self.schedules, axis=1)}
        if self._widths["control"]:
            drives["control"] = dict(enumerate(self._control * _ALL))
        runs, probes = 64 * self.schedules, {"outputs": range(self.cycles)}
        found = self._simulator.run(runs, self.cycles, drives, record=range(0), probes=probes)
        words = np.stack(list(found.outputs["outputs"].values()))
        by_share = words.reshape(self.cycles, len(self._roles.outputs), -1, self.schedules)
        value = np.bitwise_xor.reduce(by_share, axis=2).swapaxes(1, 2)
        prints: Sliced = np.minimum(value, ~value)
        return prints

    def last_changes(self) -> NDArray[np.intp]:
        """Give each schedule the cycle from which its control stays."""
        differs = (self._control != self._control[-1]).any(axis=1)
        return np.asarray((differs * np.arange(1, self.cycles + 1)[:, None]).max(axis=0))

    def control(self, cycle: int, schedule: int) -> Flags:
        """Return the bits of the public ports, in their order."""
        return self._control[cycle, :, schedule]

    def masked_registers(self) -> Flags:
        """Say by cycle, schedule and flip-flop whether it changes with the held masks."""
        if not self._widths["registers"]:
            return np.zeros((self.cycles, self.schedules, 0), bool)
        batches = (
            words[..., 0] for words in self._batches("registers", 1, False, self._roles.random)
        )
        masked: Flags = np.concatenate([(w != 0) & (w != _ALL) for w in batches], -1)
        return masked.swapaxes(1, 2)

    def _batches(
        self, port: str, secrets: int, is_fresh: bool, held_masks: Collection[int]
    ) -> Iterator[Sliced]:
        """Yield a port's words by cycle, bit, schedule and secret, a few schedules at a time."""
        width = self._widths[port] + self._widths["control"] + is_fresh * self._widths["shares"]
        step = max(1, _BATCH_WORDS // (self.cycles * width * secrets))
        times = range(self.cycles)
        for first in range(0, self.schedules, step):
            control = self._control[..., first : first + step]
            count = control.shape[-1]
            drives: dict[str, dict[int, Drive]] = {
                f"mask {net}": dict.fromkeys(times[:1] if net in held_masks else times, RANDOM)
                for net in self._roles.random
            }
            drives["shares"] = {
                cycle: self._sharing(count, secrets, is_fresh)
                for cycle in (times if is_fresh else times[:1])
            }
            if self._widths["control"]:
                drives["control"] = dict(enumerate(np.repeat(control * _ALL, secrets, axis=-1)))
            runs, probes = 64 * count * secrets, {port: times}
            found = self._simulator.run(runs, self.cycles, drives, record=range(0), probes=probes)
            words = np.stack(list(found.outputs[port].values()))
            yield words.reshape(self.cycles, -1, count, secrets)

    def _sharing(self, schedules: int, secrets: int, is_fresh: bool) -> Sliced:
        values = self._held[:, :secrets]
        if is_fresh:
            values = self._rng.random(values.shape) < 0.5
        shape = len(values), len(self._roles.secrets[0]), schedules * secrets
        shares = self._rng.integers(1 << 64, size=shape, dtype=np.uint64)
        shares[:, 0] = np.bitwise_xor.reduce(shares[:, 1:], axis=1) ^ np.tile(
            values * _ALL, schedules
        )
        return shares.reshape(-1, shape[-1])


def _schedules(netlist: Netlist, roles: Roles, cycles: int, rng: np.random.Generator) -> Flags:
    """Give the public bits by cycle, bit and schedule. With no choice, there is one schedule."""
    count = _SCHEDULES if roles.has_chosen_input else 1
    columns: list[Flags] = []
    for name, values in roles.public.items():
        timed: Sequence[int | None] = [values[min(t, len(values) - 1)] for t in range(cycles)]
        is_chosen = np.array([value is None for value in timed])[:, None]
        for position in range(len(netlist.ports[name].nets)):
            fixed = np.array([(value or 0) >> position & 1 for value in timed], bool)[:, None]
            columns.append(np.where(is_chosen, _waveforms(cycles, count, rng), fixed))
    return np.stack(columns, axis=1) if columns else np.zeros((cycles, 0, count), bool)


def _waveforms(cycles: int, count: int, rng: np.random.Generator) -> Flags:
    """Drive a bit as a mode, a reset, a start or a stall might be driven, in either polarity."""
    time = np.arange(cycles)[:, None]
    start = rng.choice([0, 0, 1, 2, 3], count)
    pulse = (start <= time) & (time <= start + rng.integers(2, size=count))
    density = rng.choice([0, 0, 0, 0, 0.5, 0.08], count)
    is_pulsed = rng.random(count) < 0.5
    # However many bits there are, some schedules have only levels, and some come to rest.
    density[::4] = density[1::4] = is_pulsed[::4] = 0
    active = pulse & is_pulsed | (rng.random((cycles, count)) < density)
    return np.asarray(active ^ (rng.random(count) < 0.5))
