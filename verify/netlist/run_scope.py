"""All that a verdict under a set-up file assumes, in words and in the result's keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.graph import connections
from sharesmith._masked_rtl.setup.files.notation import listed, port_bits_by_slice, slices, spans
from sharesmith._masked_rtl.setup.run import InputBit, RunSetup
from sharesmith._verify.session import Session


def state_assumptions(session: Session, netlist: Netlist, run: RunSetup) -> None:
    applied = set(run.shares)
    shares, share_cycles = {net for _, net in applied}, {cycle for cycle, _ in applied}
    fresh, drawn, chosen = set(), set(), set()
    changes = defaultdict(list)
    for cycle, changed in enumerate(run.changes):
        for net, bit in changed.items():
            changes[net].append(cycle)
            if bit.is_fresh:
                fresh.add(net)
            elif bit.masks and (cycle, net) not in applied:
                drawn.add(net)
            elif bit.public is not None:
                chosen.add(net)
    session.sharings = [list(names) for names in run.sharings]
    session.masks = slices(netlist, fresh | drawn)
    public = port_bits_by_slice(netlist, changes.keys() - shares - fresh - drawn)
    session.public = slices(netlist, changes.keys() - shares - fresh - drawn | chosen)
    for name, nets in public.items():
        session.public_values[name] = list(_values(run, nets, max(changes[n][-1] for n in nets)))
    session.cycles, session.probed_cycles = run.cycles, sorted(run.probed_cycles)

    read = {net for net, *_ in connections(netlist)}

    def of(nets: set[int]) -> str:
        return listed(slices(netlist, nets))

    span = max(run.probed_cycles) - min(run.probed_cycles)
    is_distance_limited = run.probe_distance is not None and run.probe_distance < span
    start = "0" if run.starts_at_zero else "any public value in a proof, and at 0 in a simulation"
    sentences = {
        f"It covers one run of {run.cycles:,} cycles from power-up, driven as {run.source} says, "
        f"with probes in {cycles_text(run.probed_cycles)}.": True,
        f"Flip-flops with no initial value are taken to start at {start}.": any(
            flop.initial is None for flop in netlist.flip_flops
        ),
        f"Shares are applied in {cycles_text(share_cycles)}; each secret is shared once, "
        "uniformly, and an input keeps its value until it gets another.": True,
        f"No gate or flip-flop reads {of(shares - read)}, though it is a share.": shares - read,
        f"Masks that are new in each cycle: {of(fresh)}.": fresh,
        f"Masks that are drawn and then held: {of(drawn)}.": drawn,
        f"Any public value, held until the set-up draws another: {of(chosen)}.": chosen,
    }
    waivers = {
        "The set-up asks only that its classes look alike: "
        f"{listed(each.name for each in run.classes)}.": run.classes_only,
        f"As the set-up asks, {len(run.excluded):,} of the {netlist.nets:,} nets get NO probe of "
        "their own.": run.excluded,
        f"As the set-up asks, the probes of one set are at most {run.probe_distance} cycles "
        "apart.": session.order > 1 and is_distance_limited,
    }
    session.scope += [sentence for sentence, applies in sentences.items() if applies]
    session.scope += run.notes
    for sentence in filter(waivers.get, waivers):
        session.waive(sentence)


def cycles_text(cycles: frozenset[int] | set[int] | Sequence[int]) -> str:
    return f"cycle{'s' * (len(cycles) > 1)} {listed(spans(cycles).split(', '))}"


def _values(run: RunSetup, nets: Sequence[int], last_change: int) -> Iterator[int | None]:
    """Yield a public slice's value in each cycle, until it has its last."""
    bits = dict.fromkeys(nets, InputBit())
    for changed in run.changes[: last_change + 1]:
        bits.update((net, changed[net]) for net in bits.keys() & changed.keys())
        is_fixed = all(bit.public is None for bit in bits.values())
        yield sum(bit.constant << k for k, bit in enumerate(bits.values())) if is_fixed else None
