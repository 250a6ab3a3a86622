"""Exact decisions on a circuit: probing notions, uniformity and function.

This is the typed face of the Rust prover: it checks what goes in, and names what comes out.
docs/methods/proof-methods.md gives the definitions and the arguments.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Literal

from sharesmith import _native
from sharesmith._base.errors import InputError, SharesmithError, require_choice, require_integer
from sharesmith._base.progress import Progress, silent
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.exact.outcome import MODELS, NOTIONS, Counterexample, Limits, Outcome

Method = Literal["auto", "reduce", "algebra", "enumerate", "bdd"]
"""All give the same verdicts, and tests hold them to each other. `reduce` composes and simplifies
however small the circuit is; `algebra` does so on polynomials alone; the last two use nothing else.
"""

MAX_GATE_OPERANDS = 16
MAX_ORDER = 64
MAX_SHARES = 64
MAX_TABLE_BITS = 16
TABLE_MODELS = ("standard", "glitch")
_NO_TIME_LIMIT = Budget(Limits())
_KINDS = {"share": 0, "random": 1, "public": 2, "gate": 3, "register": 4}
_NOTION_NAMES = {"probing": "probing", "ni": "NI", "sni": "SNI", "pini": "PINI"}


class Prover:
    """One circuit, under one budget. Its questions share what they have worked out."""

    def __init__(
        self,
        circuit: Circuit,
        budget: Budget = _NO_TIME_LIMIT,
        progress: Progress = silent,
        method: Method = "auto",
    ) -> None:
        self._circuit, self._budget = circuit, budget
        self._progress, self._method = progress, method

    @cached_property
    def _engine(self) -> _native.ProbingProver:
        """Encoding takes time, so it waits for a question that has some left."""
        circuit, limits = self._circuit, self._budget.total
        for bit, shares in enumerate(circuit.outputs):
            if not shares:
                raise InputError(f"Output bit {bit} has no shares.")
            _require_few_shares(f"Output bit {bit}", len(shares))
            self._require_nodes(f"Output bit {bit}", shares)
        return _native.ProbingProver(
            _encoded_nodes(circuit),
            circuit.outputs,
            len(circuit.secret_names),
            self._method,
            limits.memory_bytes,
            limits.thread_count,
        )

    def decide(self, notion: str, model: str, order: int) -> Outcome:
        """Decide a notion at every order up to `order`. Uniformity has no model and no order."""
        order = _checked_order(notion, model, order)
        if notion == "uniform":
            return self.uniform()
        label = f"{_NOTION_NAMES[notion]}, {model}: probe sets"
        return self._ask(label, notion, _native.ProbingProver.secure, notion, model, order)

    def table(self, order: int | None = None) -> dict[tuple[str, str | None], Outcome]:
        """Decide every notion in each model, up to `order` (by default, the share count less one).

        Keys are (notion, model), and ("uniform", None) if the circuit has outputs.
        """
        if order is None:
            order = max(1, self._circuit.share_count - 1)
        # Uniformity and probing go first, so that a time limit costs the rarer notions.
        uniform = self.uniform() if self._circuit.outputs else None
        table: dict[tuple[str, str | None], Outcome] = {
            (notion, model): self.decide(notion, model, order)
            for notion in NOTIONS[:-1]
            for model in TABLE_MODELS
        }
        if uniform is not None:
            table["uniform", None] = uniform
        return table

    def count_probe_sets(self, notion: str, model: str, order: int) -> int:
        """Count the probe sets that a pass must go through, without deciding any."""
        probes = self._engine.count_probes(notion, model)
        if probes is None:
            raise SharesmithError("The circuit is too large to list its probes in 2 GiB.")
        return sum(math.comb(probes, size) for size in range(1, order + 1))

    def independent(self, observations: Sequence[Sequence[int]]) -> Outcome:
        """Decide whether each set of nodes is, jointly, independent of the secrets.

        A failure names the first set that could be shown to leak. Only the values count: registers
        are hints of where to cut the proof, and help most when they are whole stage outputs.
        """
        sets = [list(nodes) for nodes in observations]
        for index, nodes in enumerate(sets):
            self._require_nodes(f"Observation {index}", nodes)
        return self._ask("observations", "probing", _native.ProbingProver.independent, sets)

    def uniform(self) -> Outcome:
        if not self._circuit.outputs:
            raise InputError("Uniformity is a property of the outputs, and the circuit has none.")
        return self._ask("uniformity", "uniform", _native.ProbingProver.uniform)

    def computes(self, table: Sequence[int], secrets: Sequence[int] | None = None) -> Outcome:
        """Decide whether the output shares add up to the table's entry, for every sharing and mask.

        Output i is bit i of the entry. Input bit i is secret i, or `secrets[i]` if that is given.
        """
        count, width = len(self._circuit.secret_names), len(self._circuit.outputs)
        bits = list(range(count) if secrets is None else secrets)
        if len(set(bits)) != len(bits) or not all(0 <= bit < count for bit in bits):
            raise InputError(f"The input bits must be distinct secrets below {count}, not {bits}.")
        if len(bits) > MAX_TABLE_BITS:
            raise InputError(f"A table has at most {MAX_TABLE_BITS} input bits, not {len(bits)}.")
        if len(table) != 1 << len(bits):
            raise InputError(
                f"The circuit has {len(bits)} input bits, so its table needs "
                f"{1 << len(bits)} entries, not {len(table)}."
            )
        if not width:
            raise InputError("The circuit has no outputs to compare with the table.")
        for index, entry in enumerate(table):
            if not 0 <= entry < 1 << width:
                raise InputError(
                    f"Entry {index} of the table, {entry}, does not fit {width} output bits."
                )
        columns = [[bool(entry >> bit & 1) for entry in table] for bit in range(width)]
        return self._ask("function", "function", _native.ProbingProver.computes, columns, bits)

    def _require_nodes(self, what: str, nodes: Sequence[int]) -> None:
        if len(nodes) and not 0 <= min(nodes) <= max(nodes) < len(self._circuit.nodes):
            raise InputError(f"{what} names a node outside 0 to {len(self._circuit.nodes) - 1}.")

    def _ask(self, label: str, notion: str, question: Callable[..., Any], *more: object) -> Outcome:
        if self._budget.is_spent:
            return Outcome(None, self._budget.out_of_time)
        progress = partial(self._progress, label)
        report = question(self._engine, *more, self._budget.seconds_left, progress)
        order = report["order"] if notion in _NOTION_NAMES else None
        if report["limit"] is not None:
            return Outcome(None, self._no_decision(report["limit"]), order)
        argument = "; ".join(report["methods"]) or "nothing to check"
        failure = report["failure"]
        if failure is None:
            return Outcome(True, argument, order)
        return Outcome(False, argument, order, self._counterexample(failure, notion))

    def _no_decision(self, limit: str) -> str:
        if limit == "time" or self._budget.is_spent:
            return self._budget.out_of_time
        if limit == "memory":
            mebibytes = self._budget.total.memory_bytes / (1 << 20)
            return f"the exact method needs more than {mebibytes:.4g} MiB; raise --memory"
        return "the circuit is past the size limits of the exact methods; verify a smaller part"

    def _counterexample(self, failure: Any, notion: str) -> Counterexample:
        leaking, shares = tuple(failure["leaking"]), tuple(failure["shares"])
        secrets = tuple(tuple(map(int, bits)) for bits in failure["secrets"])
        if notion == "probing":
            reason = leak_reason(self._circuit, leaking, secrets)
        elif notion == "uniform":
            reason = f"For this input, the output shares {self._names(leaking)} are not uniform."
        elif notion == "function":
            reason = f"For this input, {self._names(leaking)} can add up to the wrong bit."
        else:
            reason = (
                f"Simulating the probes takes {self._names(shares)}, "
                f"which is more than {_NOTION_NAMES[notion]} allows."
            )
        return Counterexample(
            probes=tuple(failure["probes"]),
            observed=tuple(failure["observed"]),
            secrets=secrets,
            observation=failure["observation"],
            leaking=leaking,
            shares=shares,
            output_probes=tuple(failure["output_probes"]),
            inputs=tuple((node, int(bit)) for node, bit in failure["inputs"]),
            reason=reason,
        )

    def _names(self, nodes: Sequence[int]) -> str:
        return _names(self._circuit, nodes)


def leak_reason(circuit: Circuit, leaking: Sequence[int], secrets: Sequence[Sequence[int]]) -> str:
    pairs = zip(circuit.secret_names, *secrets, strict=True)
    changed = ", ".join(name for name, one, other in pairs if one != other)
    return f"The distribution of {_names(circuit, leaking)} changes with {changed}."


def _names(circuit: Circuit, nodes: Sequence[int]) -> str:
    return ", ".join(circuit.nodes[node].name or f"node {node}" for node in nodes)


def _checked_order(notion: str, model: str, order: int) -> int:
    require_choice("notion", notion, NOTIONS)
    require_choice("model", model, MODELS)
    if model == "transition" and notion not in ("probing", "uniform"):
        raise InputError(
            f"{notion} is not defined with transitions. Use the standard or the glitch model, "
            "or the notion probing."
        )
    return require_integer("order", order, 1, MAX_ORDER)


def _encoded_nodes(circuit: Circuit) -> list[tuple[object, ...]]:
    """Check each node, and give it as (kind, operands, truth, secret, share, before, probed)."""
    count = len(circuit.nodes)
    shares: list[list[int]] = [[] for _ in circuit.secret_names]
    encoded: list[tuple[object, ...]] = []
    for index, node in enumerate(circuit.nodes):
        kind, operands = node.kind, node.operands
        arity = len(operands)
        fault, truth = "", b""
        if kind not in _KINDS:
            fault = f"has the unknown kind {kind!r}"
        elif operands and not 0 <= min(operands) <= max(operands) < index:
            fault = "reads a node that does not come before it"
        elif node.before is not None and not 0 <= node.before < count:
            fault = "has an earlier value that is no node"
        elif kind == "gate":
            if arity > MAX_GATE_OPERANDS:
                fault = f"has {arity} operands, and a gate takes at most {MAX_GATE_OPERANDS}"
            elif node.truth >> (1 << arity):
                fault = f"has a truth table that does not fit {arity} operands"
            else:
                truth = int(node.truth).to_bytes(((1 << arity) + 7) // 8, "little")
        elif arity != (kind == "register"):
            fault = f"is a {kind} with {arity} operands"
        elif kind == "share":
            if 0 <= node.secret < len(shares):
                shares[node.secret].append(node.share)
            else:
                fault = f"is a share of secret {node.secret}, which has no name"
        if fault:
            place = f"{node.source}: " if node.source else ""
            raise InputError(f"{place}{node.name or f'Node {index}'} {fault}.")
        label = (node.secret, node.share) if kind == "share" else (0, 0)
        encoded.append((_KINDS[kind], operands, truth, *label, node.before, circuit.probes(index)))
    if not shares:
        raise InputError("The circuit has no secret, so there is nothing to verify.")
    for name, found in zip(circuit.secret_names, shares, strict=True):
        if not found or sorted(found) != list(range(len(found))):
            raise InputError(
                f"The shares of {name} must be numbered 0, 1, ..., once each, not {sorted(found)}."
            )
        _require_few_shares(name, len(found))
    return encoded


def _require_few_shares(what: str, count: int) -> None:
    if count > MAX_SHARES:
        raise InputError(f"{what} has {count} shares, and at most {MAX_SHARES} can be verified.")
