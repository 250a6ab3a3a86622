"""Exact decisions on a circuit: probing notions, uniformity and function.

docs/methods/proof-methods.md gives the definitions and the arguments.
"""

from __future__ import annotations

from collections.abc import Sequence

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.progress import Progress, silent
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.exact.outcome import (
    MODELS,
    NOTIONS,
    Limits,
    Outcome,
)
from sharesmith._verify.exact.prover import Prover

MAX_ORDER = 64
_DEFAULT_LIMITS = Limits()


def decide(
    circuit: Circuit,
    notion: str,
    model: str,
    order: int,
    *,
    limits: Limits = _DEFAULT_LIMITS,
    progress: Progress = silent,
) -> Outcome:
    """Decide a notion at every order up to `order`. Uniformity has no model and no order."""
    order = _checked_order(notion, model, order)
    prover = Prover(circuit, limits, progress)
    return prover.uniform() if notion == "uniform" else prover.secure(notion, model, order)


def decide_table(
    circuit: Circuit,
    order: int | None = None,
    *,
    models: Sequence[str] = ("standard", "glitch"),
    limits: Limits = _DEFAULT_LIMITS,
    progress: Progress = silent,
) -> dict[tuple[str, str | None], Outcome]:
    """Decide every notion in each model, up to `order` (by default, the share count less one).

    Keys are (notion, model), and ("uniform", None) if the circuit has outputs. Transitions have
    probing only. The limits cover the whole table.
    """
    if order is None:
        order = max(1, circuit.share_count - 1)
    for model in models:
        order = _checked_order("probing", model, order)
    prover = Prover(circuit, limits, progress)
    # Uniformity and probing go first, so that a time limit costs the rarer notions.
    uniform = prover.uniform() if circuit.outputs else None
    table: dict[tuple[str, str | None], Outcome] = {
        (notion, model): prover.secure(notion, model, order)
        for notion in NOTIONS[:-1]
        for model in models
        if notion == "probing" or model != "transition"
    }
    if uniform is not None:
        table["uniform", None] = uniform
    return table


def count_probe_sets(circuit: Circuit, notion: str, model: str, order: int) -> int:
    """Count the probe sets that a pass must go through, without deciding any."""
    order = _checked_order(notion, model, order)
    prover = Prover(circuit, _DEFAULT_LIMITS, silent)
    return 1 if notion == "uniform" else prover.count_probe_sets(notion, model, order)


def decide_observations(
    circuit: Circuit,
    observations: Sequence[Sequence[int]],
    *,
    limits: Limits = _DEFAULT_LIMITS,
    progress: Progress = silent,
) -> Outcome:
    """Decide whether each set of nodes is, jointly, independent of the secrets.

    A failure names the first set that could be shown to leak. Only the values count: registers
    are hints of where to cut the proof, and help most when they are whole stage outputs.
    """
    return Prover(circuit, limits, progress).independent(observations)


def computes(
    circuit: Circuit,
    table: Sequence[int],
    *,
    secrets: Sequence[int] | None = None,
    limits: Limits = _DEFAULT_LIMITS,
    progress: Progress = silent,
) -> Outcome:
    """Decide whether the output shares add up to the table's entry, for every sharing and mask.

    Output i is bit i of the entry. Input bit i is secret i, or `secrets[i]` if that is given.
    """
    return Prover(circuit, limits, progress).computes(table, secrets)


def _checked_order(notion: str, model: str, order: int) -> int:
    require_choice("notion", notion, NOTIONS)
    require_choice("model", model, MODELS)
    if model == "transition" and notion not in ("probing", "uniform"):
        raise InputError(
            f"{notion} is not defined with transitions. Use the standard or the glitch model, "
            "or the notion probing."
        )
    return require_integer("order", order, 1, MAX_ORDER)
