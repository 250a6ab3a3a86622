"""Confirms a set that stands out, narrows it down, and names it as a counterexample."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from sharesmith._masked_rtl.setup.run import InputBit, RunSetup, SecretClass
from sharesmith._verify.exact.cone import first_leaking_wire, probed_wires, seen_by
from sharesmith._verify.explain.findings import Finding, Probe
from sharesmith._verify.explain.picture import cone_svg, cone_text
from sharesmith._verify.explain.run_cones import Place, cones_of
from sharesmith._verify.sampled.probing.batches import (
    RUNS_PER_TILE,
    Case,
    Counts,
    OutOfTimeError,
    Sampler,
    Tell,
)

CONFIRMED = math.log(1e6)
_TRIES_FOR_SECRETS = 8


@dataclass
class Suspect:
    """The test of one set, in the case in which it stood out."""

    sampler: Sampler
    signals: list[int]
    is_parity: bool
    probes: Sequence[Place]
    case: Case
    tiles: int
    tell: Tell

    def confirm(self) -> Finding | None:
        """Test it on new runs. Once it is confirmed, lack of time only leaves it less narrow."""
        seed = int(self.sampler.rng.integers(1 << 63))
        counts = self._count(seed)
        found = float(counts.surprise[0])
        if found < CONFIRMED:
            return None
        if self.is_parity:
            self.signals = [self.signals[position] for position in counts.parities[0]]
        secrets: Sequence[SecretClass] = ()
        try:
            self._narrow(found, seed)
            secrets = self._two_secrets()
        except OutOfTimeError:
            pass
        return self._finding(found, secrets)

    def _count(self, seed: int | None = None) -> Counts:
        plan = self.sampler.native.plan_one(self.signals, self.is_parity)
        return self.sampler.count(plan, self.tiles, [self.case], self.tell, seed=seed)

    def _narrow(self, found: float, seed: int) -> None:
        """Leave out each signal without which the same runs still show the leak clearly."""
        for signal in reversed(self.signals):
            fewer = replace(self, signals=[other for other in self.signals if other != signal])
            if fewer.signals and fewer._count(seed).surprise[0] >= max(CONFIRMED, found / 16):
                self.signals = fewer.signals

    def _two_secrets(self) -> Sequence[SecretClass]:
        """Look for a member of each class, such that the signals tell those two apart."""
        relevant, rng = set(self.sampler.native.behind(self.signals)[1]), self.sampler.rng

        def member(of: SecretClass, choice: Iterable[int]) -> SecretClass:
            pairs = enumerate(zip(of.secret, choice, strict=True))
            bits = (int(new) * (k in relevant) if bit is None else bit for k, (bit, new) in pairs)
            return of._replace(secret=tuple(bits))

        first, second = self.case.classes
        for attempt in range(_TRIES_FOR_SECRETS):
            drawn = rng.integers(2, size=(2, len(first.secret)))
            other = member(second, drawn[0])
            pair = member(first, drawn[1] if attempt else [not bit for bit in other.secret]), other
            if replace(self, case=Case(pair, self.case.public))._count().surprise[0] >= CONFIRMED:
                return pair
        return ()

    def _finding(self, surprise: float, secrets: Sequence[SecretClass]) -> Finding:
        sampler, run, model = self.sampler, self.sampler.run, self.sampler.model
        circuit, places = cones_of(sampler.netlist, run, model, self.probes)
        on_net = {cycle: sampler.native.signals(cycle) for _, cycle in places}
        signal_of = [int(on_net[cycle][net]) for net, cycle in places]

        def names(wires: Collection[int]) -> tuple[str, ...]:
            return tuple(circuit.nodes[wire].name for wire in wires)

        leaking: dict[int, int] = {}
        probes, roots = [], []
        for wire in map(places.index, self.probes):
            seen = [*seen_by(circuit, wire, model), *probed_wires(circuit, wire, model)]
            own = {signal_of[w]: w for w in reversed(seen) if signal_of[w] in self.signals}
            if not (own := {signal: w for signal, w in own.items() if signal not in leaking}):
                continue
            leaking |= own
            closer = wire
            if model != "standard" and all(circuit.nodes[w].kind != "gate" for w in own.values()):
                closer = first_leaking_wire(circuit, wire, own.values(), model)
            closer = wire if places[closer][0] in run.excluded else closer
            node, sees = circuit.nodes[closer], names(seen_by(circuit, closer, model))
            probes.append(Probe(node.name, node.source, sees, _shares_behind(sampler, list(own))))
            roots += probed_wires(circuit, closer, model)
        first, second = (each.name for each in self.case.classes)
        wires = sorted(leaking.values())
        public = sorted(sampler.native.behind(self.signals)[2])
        return Finding(
            f"The distribution of {', '.join(names(wires))} differs between {first} and {second}. "
            f"That was confirmed on {self.tiles * RUNS_PER_TILE:,} new simulations, at "
            f"p < 1e-{int(surprise / math.log(10))}.",
            tuple(probes),
            tuple(
                {name: bit or 0 for name, bit in zip(run.secret_bits, each.secret, strict=True)}
                for each in secrets
            ),
            {run.public_bits[bit]: self.case.public[bit] for bit in public},
            cone_text(circuit, roots, wires),
            cone_svg(circuit, roots, wires),
        )


def _share_masks(run: RunSetup) -> set[int]:
    bits = (bit for changed in run.changes for bit in changed.values())
    return {mask for bit in bits if bit.secret is not None for mask in bit.masks}


def _is_share(bit: InputBit, share_masks: set[int]) -> bool:
    return bit.secret is not None or not share_masks.isdisjoint(bit.masks)


def _shares_behind(sampler: Sampler, signals: list[int]) -> tuple[str, ...]:
    """Name the shares that the signals are computed from, by the cycle in which each comes."""
    netlist, masks = sampler.netlist, _share_masks(sampler.run)
    names: dict[int, str] = {}
    behind = sampler.native.behind(signals)[0]
    for cycle, changed in enumerate(sampler.run.changes):
        on_net = sampler.native.signals(cycle)
        for net, bit in changed.items():
            if _is_share(bit, masks) and behind[on_net[net]]:
                name = f"{netlist.names.get(net, net)}@{netlist.moment(cycle)}"
                names.setdefault(on_net[net], name)
    return tuple(names.values())
