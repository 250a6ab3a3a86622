"""A leak of a followed state, once simulated runs under the set-up have shown it.

The state lets every unshared value be anything, so it can leak where no run does.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup.run import RunSetup
from sharesmith._masked_rtl.simulate.bit_parallel import unslice_runs
from sharesmith._masked_rtl.simulate.runs import RunSimulator, draw_secrets
from sharesmith._verify.exact.cone import first_leaking_wire, probed_wires, seen_by
from sharesmith._verify.explain.findings import Finding, Probe
from sharesmith._verify.explain.picture import cone_svg, cone_text
from sharesmith._verify.explain.run_cones import Place, cones_of

Suspect = tuple[int, Sequence[Place]]
"""A probed net, and a least set of the signals that it sees and that seem to leak."""

_SIGMAS = 6.5
_SECRETS = 12
_MOST_RUNS, _FEWEST_RUNS = 1 << 13, 1 << 8
_MOST_INPUT_BITS = 1 << 27
_PUBLIC_TRIES = 4


def replay(
    netlist: Netlist, run: RunSetup, model: str, cycle: int, suspects: Sequence[Suspect]
) -> Finding | None:
    """Look for two secrets between which the sum of a suspect's signals differs.

    If a set leaks and no part of it does, then that sum leaks.
    """
    run = replace(run, changes=run.changes[: cycle + 1], outputs=())
    rng = np.random.default_rng(cycle)
    flops = () if run.starts_at_zero else netlist.flip_flops
    unset = [flop.q for flop in flops if flop.initial is None]
    names = [*run.public_bits, *(f"{netlist.names.get(net, net)}@0" for net in unset)]
    for attempt in range(_PUBLIC_TRIES if names else 1):
        public = rng.integers(0, 2 if attempt else 1, len(names), np.uint8)
        start = dict(zip(unset, public[len(run.public_bits) :].tolist(), strict=True))
        started = (replace(f, initial=start.get(f.q, f.initial)) for f in netlist.flip_flops)
        concrete = replace(netlist, flip_flops=tuple(started))
        secrets, runs, ones = _count(concrete, run, suspects, public[: len(run.public_bits)], rng)
        for suspect, counts in zip(suspects, ones, strict=True):
            groups = [counts[:_SECRETS], *[counts[_SECRETS:]] * run.classes_only]
            if any(np.ptp(group) <= _SIGMAS * math.sqrt(runs / 2) for group in groups):
                continue
            pair = [groups[0].argmin(), groups[0].argmax()]
            evidence = (
                f"In {runs:,} simulated runs with each of two secrets, their sum was 1 in "
                f"{counts[pair[0]]:,} and in {counts[pair[1]]:,}."
            ) + " Public bits that are not listed were 0." * bool(names)
            return replace(
                _finding(netlist, run, model, cycle, suspect, evidence),
                secrets=tuple(
                    dict(zip(run.secret_bits, bits, strict=True)) for bits in secrets[pair].tolist()
                ),
                public={name: 1 for name, bit in zip(names, public, strict=True) if bit},
            )
    return None


def _count(
    netlist: Netlist,
    run: RunSetup,
    suspects: Sequence[Suspect],
    public: NDArray[np.uint8],
    rng: np.random.Generator,
) -> tuple[NDArray[np.uint8], int, list[NDArray[np.int64]]]:
    """Count the ones of each sum: for some secrets, then for each class if only those count."""
    classes = np.arange(len(run.classes) if run.classes_only else 0)
    if run.classes_only:
        fixed = draw_secrets(run, np.resize(classes, _SECRETS), rng)
    else:
        fixed = rng.integers(0, 2, (_SECRETS, len(run.secret_bits)), np.uint8)
        fixed[0], fixed[1] = 0, 1
    groups, bits = _SECRETS + len(classes), len(run.secret_bits + run.mask_bits + run.public_bits)
    runs = max(_FEWEST_RUNS, min(_MOST_RUNS, _MOST_INPUT_BITS // (groups * bits)))
    secrets = np.vstack([fixed.repeat(runs, axis=0), draw_secrets(run, classes.repeat(runs), rng)])
    nets = sorted({net for _, places in suspects for net, _ in places})
    watched = (
        RunSimulator(netlist, run, nets)
        .run(
            secrets,
            seed=int(rng.integers(1 << 32)),
            public=np.tile(public, (len(secrets), 1)) if len(public) else None,
            record=range(0),
            watch=sorted({cycle for _, places in suspects for _, cycle in places}),
        )
        .watched
    )
    rows = ([watched[cycle][nets.index(net)] for net, cycle in places] for _, places in suspects)
    sums = unslice_runs(np.array([np.bitwise_xor.reduce(row) for row in rows]), len(secrets))
    return fixed, runs, list(sums.reshape(groups, runs, -1).sum(axis=1, dtype=np.int64).T)


def _finding(
    netlist: Netlist, run: RunSetup, model: str, cycle: int, suspect: Suspect, evidence: str
) -> Finding:
    net, signals = suspect
    circuit, places = cones_of(netlist, run, model, [(net, cycle)])
    wire, leaking = places.index((net, cycle)), sorted(map(places.index, signals))
    if model != "standard":
        closer = first_leaking_wire(circuit, wire, leaking, model)
        wire = wire if places[closer][0] in run.excluded else closer

    def names(wires: Sequence[int]) -> tuple[str, ...]:
        return tuple(circuit.nodes[each].name for each in wires)

    node, roots = circuit.nodes[wire], probed_wires(circuit, wire, model)
    return Finding(
        f"The distribution of {', '.join(names(leaking))} changes with the secret. {evidence}",
        (Probe(node.name, node.source, names(seen_by(circuit, wire, model)), names(leaking)),),
        tree=cone_text(circuit, roots, leaking),
        svg=cone_svg(circuit, roots, leaking),
    )
