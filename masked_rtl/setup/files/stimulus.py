"""Gathers what a file gives each input, and refuses a set-up that would ask less than it seems."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sharesmith._base.document import Entry
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.graph import operands_of, reached
from sharesmith._masked_rtl.setup.files.notation import listed, slices
from sharesmith._masked_rtl.setup.run import InputBit, RunSetup, SecretClass
from sharesmith._masked_rtl.simulate.runs import RunSimulator, draw_secrets

MAX_SHARES = 32
MAX_CHANGES = 2_000_000
FRESH = InputBit(is_fresh=True)
SecretBit = tuple[str, int]


class Share(NamedTuple):
    bit: SecretBit
    number: int
    is_inverted: bool = False


class ClassValues(NamedTuple):
    """A class by the bits that it fixes."""

    name: str
    fixed: Mapping[SecretBit, int]
    expected: tuple[int | None, ...] = ()


class Stimulus:
    """`table` is where the file lists the inputs, and its cycles count from `first_cycle`."""

    def __init__(self, netlist: Netlist, table: Entry, first_cycle: int) -> None:
        self._netlist, self._table, self._first_cycle = netlist, table, first_cycle
        self._given: dict[int, dict[int, tuple[InputBit | Share, Entry]]] = defaultdict(dict)
        self._size = 0
        self._masks: dict[Hashable, tuple[int, str]] = {}
        self._public: dict[Hashable, tuple[int, str]] = {}
        self.share_counts: dict[SecretBit, int] = {}
        self.notes: list[str] = []
        clock = netlist.ports.get(netlist.clock or "")
        self._clock = frozenset(clock.nets if clock else ())

    def mask(self, key: Hashable, name: str) -> InputBit:
        return InputBit(masks=(self._masks.setdefault(key, (len(self._masks), name))[0],))

    def public(self, key: Hashable, name: str) -> InputBit:
        return InputBit(public=self._public.setdefault(key, (len(self._public), name))[0])

    def name(self, net: int, cycle: int = 0) -> str:
        return self._netlist.names.get(net, f"net {net}") + f"@{cycle}" * (cycle > 0)

    def give(self, entry: Entry, cycle: int, net: int, value: InputBit | Share) -> None:
        if net in self._clock:
            raise entry.error(f"{self.name(net)} is the clock, and takes no value. Leave it out.")
        if net in self._given[cycle]:
            raise self.two_roles(entry, self._given[cycle][net][1], net)
        self._size += 1
        if self._size > MAX_CHANGES:
            raise entry.error(f"The inputs take more than the limit of {MAX_CHANGES:,} new bits.")
        self._given[cycle][net] = value, entry
        if isinstance(value, Share):
            if value.number >= MAX_SHARES:
                raise entry.error(f"A secret may have at most {MAX_SHARES} shares, counted from 0.")
            count = max(value.number + 1, self.share_counts.get(value.bit, 0))
            self.share_counts[value.bit] = count

    @cached_property
    def used(self) -> set[int]:
        """The nets that some flip-flop or output depends on."""
        ports = (port for port in self._netlist.ports.values() if port.direction == "output")
        ends = [*(n for port in ports for n in port.nets), *(f.d for f in self._netlist.flip_flops)]
        return reached(ends, operands_of(self._netlist))

    def take_as_clock(self, entry: Entry, nets: Sequence[int]) -> None:
        """A clock that clocks nothing is held at 0, which must not hide that it is data."""
        for net in set(nets) - self._clock:
            if net in self.used:
                clock = f"That is {self._netlist.clock}" if self._clock else "It has none"
                raise entry.error(f"{self.name(net)} is data, and not the clock. {clock}.")
            self.give(entry, 0, net, InputBit())

    def two_roles(self, entry: Entry, other: Entry, net: int) -> Exception:
        return entry.error(
            f"{self.name(net)} has two roles, here and on line {other.line}. Keep one of them."
        )

    def left_out(self) -> set[int]:
        """Return the input nets that have no value in the first cycle."""
        ports = (port for port in self._netlist.ports.values() if port.direction == "input")
        return {net for port in ports for net in port.nets} - self._given[0].keys() - self._clock

    def repeated_shares(self) -> list[tuple[Entry, int, int]]:
        """Find the inputs that get a share or a mask while another input has the very same."""
        held: dict[int, InputBit | Share] = {}
        holders: dict[InputBit | Share, set[int]] = defaultdict(set)
        found = []
        for cycle in sorted(self._given):
            for net in self._given[cycle].keys() & held.keys():
                holders[held.pop(net)].discard(net)
            for net, (value, entry) in self._given[cycle].items():
                if isinstance(value, Share) or value.masks:
                    if holders[value]:
                        found.append((entry, net, min(holders[value])))
                    held[net] = value
                    holders[value].add(net)
        return found

    def build(self, cycles: int, classes: Sequence[ClassValues], place: Entry) -> RunSetup:
        """Make the run, with no outputs and every cycle probed. `place` is that of the classes."""
        carriers = self._carriers(cycles)
        bits = sorted(carriers)
        names = tuple(f"{name}[{index}]" for name, index in bits)
        shares: dict[tuple[SecretBit, int], InputBit] = {}
        for number, bit in enumerate(bits):
            for share in range(1, self.share_counts[bit]):
                shares[bit, share] = self.mask((bit, share), f"{bit[0]}.{share}[{bit[1]}]")
            masks = [shares[bit, share].masks[0] for share in range(1, self.share_counts[bit])]
            shares[bit, 0] = InputBit(secret=number, masks=tuple(masks))

        def carried(value: InputBit | Share) -> InputBit:
            if isinstance(value, InputBit):
                return value
            return shares[value.bit, value.number]._replace(constant=int(value.is_inverted))

        patterns = [tuple(values.fixed.get(bit) for bit in bits) for values in classes]
        if len(set(patterns)) < 2:
            raise place.error(
                "The classes do not differ in any bit that an input gets, so nothing could tell "
                "them apart. Make one random and one fixed."
            )
        return RunSetup(
            str(self._table.document.path),
            tuple(
                {net: carried(value) for net, (value, _) in self._given.get(cycle, {}).items()}
                for cycle in range(cycles)
            ),
            names,
            tuple(name for _, name in self._masks.values()),
            tuple(name for _, name in self._public.values()),
            tuple(
                SecretClass(values.name, pattern, values.expected)
                for values, pattern in zip(classes, patterns, strict=True)
            ),
            (),
            frozenset(range(cycles)),
            self._sharings(carriers),
        )

    def _carriers(self, cycles: int) -> dict[SecretBit, dict[int, set[int]]]:
        """Find the nets of each share of each bit, and refuse a bit that lacks a share."""
        carriers: dict[SecretBit, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        places = {}
        for cycle in range(cycles):
            for net, (value, entry) in self._given.get(cycle, {}).items():
                if isinstance(value, Share):
                    carriers[value.bit][value.number].add(net)
                    places[value.bit] = entry
        if not carriers:
            raise self._table.error(
                "No input gets a share of a secret during the run, so there is nothing to check. "
                "Say which inputs are shares."
            )
        for (name, index), nets in carriers.items():
            if missing := set(range(self.share_counts[name, index])) - nets.keys():
                raise places[name, index].error(
                    f"No input gets share {min(missing)} of {name}[{index}] in the {cycles:,} "
                    "cycles of the run, and the other shares say nothing of the secret. Apply "
                    "every share; they count from 0."
                )
        return carriers

    def _sharings(
        self, carriers: Mapping[SecretBit, Mapping[int, set[int]]]
    ) -> tuple[tuple[str, ...], ...]:
        nets: dict[Hashable, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        for bit, by_share in carriers.items():
            for share in sorted(by_share):
                nets[bit[0], len(by_share)][share] |= by_share[share]
        named = ([slices(self._netlist, s) for s in shares.values()] for shares in nets.values())
        return tuple(
            tuple(share[0] if len(share) == 1 else f"{{{', '.join(share)}}}" for share in sharing)
            for sharing in named
        )

    def refuse_left_out(self, nets: set[int], fix: str) -> None:
        """`fix` is a line for the file, with NAME for the input."""
        if names := slices(self._netlist, nets):
            raise self._table.error(
                f"{listed(names)} of {self._netlist.top} {'are' if names[1:] else 'is'} left out "
                f"in cycle {self._first_cycle}. Every input needs a role from the start: add, for "
                f"example, {fix.replace('NAME', names[0])}"
            )


def first_cycle_with(
    netlist: Netlist, run: RunSetup, levels: Mapping[int, int], start: int = 0
) -> int | None:
    """Simulate, and return the first cycle in which some nets have these levels in every run."""
    secrets = draw_secrets(run, np.arange(64) % len(run.classes), np.random.default_rng(0))
    simulator = RunSimulator(netlist, replace(run, outputs=()), list(levels))
    watched = simulator.run(secrets, record=range(0), watch=range(start, run.cycles)).watched
    wanted = np.array([[level * (2**64 - 1)] for level in levels.values()], np.uint64)
    return next((cycle for cycle in sorted(watched) if (watched[cycle] == wanted).all()), None)
