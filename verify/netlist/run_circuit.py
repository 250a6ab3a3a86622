"""One short run of a netlist as a circuit with no clock, and the exact verdict on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Literal

from sharesmith._base.progress import Progress
from sharesmith._masked_rtl.netlist.clocking.cycles import whole_cycles
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.graph import reached
from sharesmith._masked_rtl.setup.run import InputBit, Pattern, RunSetup
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.circuit import Circuit, Kind, Node
from sharesmith._verify.exact.prover import MAX_SHARES, Prover, leak_reason
from sharesmith._verify.explain.findings import Check, explain
from sharesmith._verify.sequential.timing import register_depth
from sharesmith._verify.sequential.unroll import Unroller

MAX_WIRES = 200_000
"""Gates and flip-flops, times steps."""
PIPELINE_SECONDS, SHORT_RUN_SECONDS, FEEDBACK_SECONDS = 600, 120, 20
"""Without --timeout. A state that feeds back is soon too deep, and other engines need the time."""
SHORT_RUN_CYCLES = 16
"""Enough for one S-box whose registers feed back only to wait for their enables."""
CLASSES_ONLY = "only for the secrets of the classes: others can be told apart"
_XOR, _SELECT = 0b0110, 0b1100_1010

Between = tuple[Pattern, Pattern]
_Variable = tuple[Literal["secret", "mask", "public"], int]


def decide_run(
    netlist: Netlist, run: RunSetup, model: str, order: int, budget: Budget, progress: Progress
) -> Check:
    """Decide whether any `order` probes tell apart two secrets that the set-up allows.

    `run` comes from `in_steps`, so each of its cycles is one step of the netlist.
    """
    wires = (len(netlist.cells) + len(netlist.flip_flops)) * _cycles(run)
    if wires > MAX_WIRES:
        reason = f"unrolled, the run has {wires:,} wires, and the limit is {MAX_WIRES:,}"
        return Check("probing", None, reason, model, 0, True)
    budget = budget.half(budget.seconds_left or _default_seconds(netlist, run), "raise --timeout")

    def decide(cycles: frozenset[int], size: int, between: Between | None = None) -> Check:
        part = replace(run, probed_cycles=cycles)
        circuit = unroll_run(netlist, part, model == "transition", between)
        outcome = Prover(circuit, budget, progress).decide("probing", model, size)
        example = outcome.counterexample
        if example and between:
            circuit = replace(circuit, secret_names=run.secret_bits)
            secrets = tuple(_fitted(between[bits[-1]], bits[:-1]) for bits in example.secrets)
            reason = leak_reason(circuit, example.leaking, secrets)
            example = replace(example, secrets=secrets, reason=reason)
        if example and not all(_is_allowed(run, secret) for secret in example.secrets):
            # If each class looks like the first, all look alike.
            first, *others = (group.secret for group in run.classes)
            return _all_of([partial(decide, cycles, size, (first, other)) for other in others])
        finding = explain(circuit, example, "probing", model) if example else None
        argument = outcome.argument + (f"; {CLASSES_ONLY}" if between and outcome.holds else "")
        proved, limited = outcome.highest_order or 0, outcome.holds is None
        return Check("probing", outcome.holds, argument, model, proved, limited, finding)

    windows = _windows(run)
    if order == 1 or len(windows) == 1:
        return decide(run.probed_cycles, order)
    check = decide(run.probed_cycles, 1)
    for size in range(2, order + 1):
        if check.holds:
            check = _all_of([partial(decide, window, size) for window in windows])
            check = replace(check, highest_order=size if check.holds else size - 1)
    return check


def _default_seconds(netlist: Netlist, run: RunSetup) -> int:
    if register_depth(whole_cycles(netlist)) is not None:
        return PIPELINE_SECONDS
    is_short = _cycles(run) <= SHORT_RUN_CYCLES * netlist.steps
    return SHORT_RUN_SECONDS if is_short else FEEDBACK_SECONDS


def _windows(run: RunSetup) -> list[frozenset[int]]:
    """The largest sets of cycles that the probes of one set may lie in."""
    distance = run.cycles if run.probe_distance is None else run.probe_distance
    cycles = run.probed_cycles
    found = [cycles.intersection(range(first, first + distance + 1)) for first in sorted(cycles)]
    return found[:1] + [window for before, window in pairwise(found) if not window <= before]


def _all_of(questions: Sequence[Callable[[], Check]]) -> Check:
    """Stop at the first that does not hold. No order is then proved for those after it."""
    arguments: list[str] = []
    for question in questions:
        check = question()
        if not check.holds:
            return check if question is questions[-1] else replace(check, highest_order=0)
        arguments += check.argument.split("; ")
    return replace(check, argument="; ".join(dict.fromkeys(arguments)))


def _is_allowed(run: RunSetup, secret: Sequence[int]) -> bool:
    fits = (tuple(secret) == _fitted(group.secret, secret) for group in run.classes)
    return not run.classes_only or any(fits)


def _fitted(pattern: Pattern, bits: Sequence[int]) -> tuple[int, ...]:
    return tuple(bit if fixed is None else fixed for fixed, bit in zip(pattern, bits, strict=True))


def unroll_run(
    netlist: Netlist, run: RunSetup, transitions: bool = False, between: Between | None = None
) -> Circuit:
    """Return the probed wires, and all that they are computed from.

    With `between`, one more secret bit, the last, says which pattern the others are fitted to.
    """
    unroller = _RunUnroller(netlist, run, between)
    probed: set[int] = set()
    for cycle in range(_cycles(run)):
        unroller.transitions = transitions and cycle in run.probed_cycles
        unroller.step(cycle, half=0)
        if cycle in run.probed_cycles:
            probed.update(node for net, node in unroller.now.items() if net not in run.excluded)
    for variable in unroller.shares:
        unroller.variable(variable)
    nodes = unroller.nodes
    reads = {index: (*node.operands, node.before or 0) for index, node in enumerate(nodes)}
    shares = (index for index, node in enumerate(nodes) if node.kind == "share")
    places = {old: new for new, old in enumerate(sorted(reached({*probed, *shares}, reads)))}
    kept = tuple(
        replace(
            node,
            operands=tuple(places[operand] for operand in node.operands),
            before=None if node.before is None else places[node.before],
        )
        for node in map(nodes.__getitem__, places)
    )
    return Circuit(kept, (), unroller.secret_names, frozenset(places[node] for node in probed))


def _cycles(run: RunSetup) -> int:
    return min(run.cycles, max(run.probed_cycles, default=0) + 1)


class _RunUnroller(Unroller):
    """Writes the inputs in the circuit's variables, which have shares and no bare secrets.

    The first input that carries a secret gives its sharing: the masks on it are shares 1, 2, ...,
    and the variable ("secret", bit) is share 0, their sum with the secret. An input that is not
    just a new variable is a register on a sum of variables, so that no probe sees the terms.
    """

    def __init__(self, netlist: Netlist, run: RunSetup, between: Between | None) -> None:
        super().__init__(netlist, from_start=True, transitions=False)
        self.run, self.between = run, between
        self.secret_names = (*run.secret_bits, "class") if between else run.secret_bits
        self.carried: dict[int, InputBit] = {}
        self.variables: dict[_Variable, int] = {}
        self.shares: dict[_Variable, tuple[int, int]] = {
            ("secret", bit): (bit, 0) for bit in range(len(self.secret_names))
        }
        self.sharings: dict[int, list[_Variable]] = {}
        for bit in (bit for changed in run.changes for bit in changed.values()):
            if bit.secret is None or bit.secret in self.sharings or self.is_fitted(bit.secret):
                continue
            free = sorted(_odd_masks(bit) - self.shares.keys())[: MAX_SHARES - 1]
            self.shares |= {mask: (bit.secret, share) for share, mask in enumerate(free, 1)}
            self.sharings[bit.secret] = [("secret", bit.secret), *free]

    def is_fitted(self, secret: int) -> bool:
        return any(pattern[secret] is not None for pattern in self.between or ())

    def drive(self) -> None:
        for port in self.netlist.ports.values():
            if port.direction == "input" and self.cycle == 0:
                self.carried |= dict.fromkeys(port.nets, InputBit())
        changed = self.run.changes[self.cycle]
        self.carried |= changed
        sums = []
        for net, bit in self.carried.items():
            if bit.is_fresh:
                self.add(net, "random")
            elif self.cycle and net not in changed:
                self.now[net] = self.previous[net]
            elif variable := self.new_variable(bit):
                kind, secret, share = self.kind_of(variable)
                self.add(net, kind, secret=secret, share=share)
                self.variables[variable] = self.now[net]
            else:
                sums.append(net)
        for net in sums:
            self.add(net, "register", (self.sum(self.carried[net]),))

    def compute(self, net: int, kind: Kind, operands: tuple[int, ...], truth: int = 0) -> None:
        """A probe gets the name of a probed cycle, even on a wire that settled before."""
        if self.cycle in self.run.probed_cycles and self.cycle - 1 not in self.run.probed_cycles:
            self.add(net, kind, operands, truth)
        else:
            super().compute(net, kind, operands, truth)

    def suffix(self, kind: Kind) -> str:
        return f"@{self.netlist.moment(self.cycle)}"

    def terms(self, bit: InputBit) -> set[_Variable]:
        terms = _odd_masks(bit)
        if bit.public is not None:
            terms.add(("public", bit.public))
        if bit.secret is not None:
            terms ^= set(self.sharings.get(bit.secret, ()))
        return terms

    def new_variable(self, bit: InputBit) -> _Variable | None:
        if bit.constant or (bit.secret is not None and self.is_fitted(bit.secret)):
            return None
        terms = self.terms(bit)
        return terms.pop() if len(terms) == 1 and terms.isdisjoint(self.variables) else None

    def kind_of(self, variable: _Variable) -> tuple[Kind, int, int]:
        if variable in self.shares:
            return "share", *self.shares[variable]
        return "public" if variable[0] == "public" else "random", 0, 0

    def variable(self, variable: _Variable) -> int:
        if variable not in self.variables:
            kind, secret, share = self.kind_of(variable)
            run, (role, number) = self.run, variable
            names = {"secret": self.secret_names, "mask": run.mask_bits, "public": run.public_bits}
            self.variables[variable] = len(self.nodes)
            self.nodes.append(Node(kind, secret=secret, share=share, name=names[role][number]))
        return self.variables[variable]

    def sum(self, bit: InputBit) -> int:
        total = bit.constant
        if self.between and bit.secret is not None and self.is_fitted(bit.secret):
            free = self.variable(("secret", bit.secret))
            first, second = (pattern[bit.secret] for pattern in self.between)
            choices = (free if fixed is None else fixed for fixed in (first, second))
            selector = self.variable(("secret", len(self.run.secret_bits)))
            total = self.gate(_XOR, total, self.gate(_SELECT, *choices, selector))
        for term in sorted(self.terms(bit)):
            total = self.gate(_XOR, total, self.variable(term))
        return total

    def gate(self, truth: int, *operands: int) -> int:
        self.nodes.append(Node("gate", operands, truth))
        return len(self.nodes) - 1


def _odd_masks(bit: InputBit) -> set[_Variable]:
    return {("mask", mask) for mask in bit.masks if bit.masks.count(mask) % 2}
