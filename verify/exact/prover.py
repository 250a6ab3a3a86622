"""The typed face of the Rust prover: checks what goes in, and names what comes out."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

from sharesmith import _native
from sharesmith._base.errors import InputError, SharesmithError
from sharesmith._base.progress import Progress
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.exact.outcome import Counterexample, Limits, Outcome

Method = Literal["auto", "reduce", "algebra", "enumerate", "bdd"]
"""All give the same verdicts, and tests hold them to each other. `reduce` composes and simplifies
however small the circuit is; `algebra` does so on polynomials alone; the last two use nothing else.
"""

MAX_GATE_OPERANDS = 16
MAX_SHARES = 64
MAX_TABLE_BITS = 16
_KINDS = {"share": 0, "random": 1, "public": 2, "gate": 3, "register": 4}
_NOTION_NAMES = {"probing": "probing", "ni": "NI", "sni": "SNI", "pini": "PINI"}


class Prover:
    """One circuit, under one budget. Its questions share what they have worked out."""

    def __init__(
        self, circuit: Circuit, limits: Limits, progress: Progress, method: Method = "auto"
    ) -> None:
        self._started = time.monotonic()
        self._circuit = circuit
        self._limits = limits
        self._progress = progress
        for bit, shares in enumerate(circuit.outputs):
            if not shares:
                raise InputError(f"Output bit {bit} has no shares.")
            _require_few_shares(f"Output bit {bit}", len(shares))
            self._require_nodes(f"Output bit {bit}", shares)
        self._native = _native.ProbingProver(
            _encoded_nodes(circuit),
            circuit.outputs,
            len(circuit.secret_names),
            method,
            limits.memory_bytes,
            limits.thread_count,
        )

    def secure(self, notion: str, model: str, order: int) -> Outcome:
        label = f"{_NOTION_NAMES[notion]}, {model}: probe sets"
        report = self._run(label, self._native.secure, notion, model, order)
        return self._outcome(report, notion, report["order"])

    def count_probe_sets(self, notion: str, model: str, order: int) -> int:
        probes = self._native.count_probes(notion, model)
        if probes is None:
            raise SharesmithError("The circuit is too large to list its probes in 2 GiB.")
        return sum(math.comb(probes, size) for size in range(1, order + 1))

    def independent(self, observations: Sequence[Sequence[int]]) -> Outcome:
        sets = [list(nodes) for nodes in observations]
        for index, nodes in enumerate(sets):
            self._require_nodes(f"Observation {index}", nodes)
        report = self._run("observations", self._native.independent, sets)
        return self._outcome(report, "probing", report["order"])

    def uniform(self) -> Outcome:
        if not self._circuit.outputs:
            raise InputError("Uniformity is a property of the outputs, and the circuit has none.")
        return self._outcome(self._run("uniformity", self._native.uniform), "uniform", None)

    def computes(self, table: Sequence[int], secrets: Sequence[int] | None = None) -> Outcome:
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
        report = self._run("function", self._native.computes, columns, bits)
        return self._outcome(report, "function", None)

    def _require_nodes(self, what: str, nodes: Sequence[int]) -> None:
        if len(nodes) and not 0 <= min(nodes) <= max(nodes) < len(self._circuit.nodes):
            raise InputError(f"{what} names a node outside 0 to {len(self._circuit.nodes) - 1}.")

    def _run(self, label: str, question: Callable[..., Any], *arguments: object) -> Any:
        timeout = self._limits.timeout
        left = None if timeout is None else max(0.0, timeout - time.monotonic() + self._started)
        return question(*arguments, left, lambda done, total: self._progress(label, done, total))

    def _outcome(self, report: Any, notion: str, order: int | None) -> Outcome:
        if report["limit"] is not None:
            return Outcome(None, self._no_decision(report["limit"]), order)
        argument = "; ".join(report["methods"]) or "nothing to check"
        failure = report["failure"]
        if failure is None:
            return Outcome(True, argument, order)
        return Outcome(False, argument, order, self._counterexample(failure, notion))

    def _no_decision(self, limit: str) -> str:
        if limit == "time":
            return f"the time limit of {self._limits.timeout:g} s ran out; raise --timeout"
        if limit == "memory":
            mebibytes = self._limits.memory_bytes / (1 << 20)
            return f"the exact method needs more than {mebibytes:.4g} MiB; raise --memory"
        return "the circuit is past the size limits of the exact methods; verify a smaller part"

    def _counterexample(self, failure: Any, notion: str) -> Counterexample:
        leaking, shares = tuple(failure["leaking"]), tuple(failure["shares"])
        secrets = tuple(tuple(map(int, bits)) for bits in failure["secrets"])
        if notion == "probing":
            pairs = zip(self._circuit.secret_names, *secrets, strict=True)
            changed = ", ".join(name for name, one, other in pairs if one != other)
            reason = f"The distribution of {self._names(leaking)} changes with {changed}."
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
        return ", ".join(self._circuit.nodes[node].name or f"node {node}" for node in nodes)


def _encoded_nodes(circuit: Circuit) -> list[tuple[object, ...]]:
    """Check each node, and give it as (kind, operands, truth, secret, share, before)."""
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
        encoded.append((_KINDS[kind], operands, truth, *label, node.before))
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
