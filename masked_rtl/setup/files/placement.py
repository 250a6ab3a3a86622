"""Which nets a file wants probed, by patterns for their names."""

from __future__ import annotations

import re
from collections import defaultdict

from sharesmith._base.document import Entry
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.graph import operands_of, reached

EVERY, NONE = (".*", "(.*)"), "(?!)"


def matching_nets(netlist: Netlist, entry: Entry) -> set[int]:
    """Return the nets with a name that a regular expression matches in full."""
    if entry.text() in (*EVERY, NONE):
        return set(range(netlist.nets)) if entry.value != NONE else set()
    try:
        pattern = re.compile(entry.value)
    except (re.error, OverflowError, RecursionError) as error:
        raise entry.error(f"{entry.value!r} is no regular expression: {error}.") from None
    names = defaultdict(list, {net: [name] for net, name in netlist.names.items()})
    for port in netlist.ports.values():
        for index, net in zip(port.indices, port.nets, strict=True):
            names[net] += [f"{port.name}[{index}]", *[port.name] * (len(port.nets) == 1)]
    nets = {
        net
        for net, known in names.items()
        if any(pattern.fullmatch(escape + name) for name in known for escape in ("", "\\"))
    }
    if not nets:
        raise entry.error(
            f"No net of {netlist.top} has a name that {entry.value!r} matches in full. Correct "
            "the pattern, or remove it."
        )
    return nets


def unplaced_nets(netlist: Netlist, placement: Entry) -> frozenset[int]:
    """Follow PROLEAD's `probe_placement`: of `include` and `exclude`, the later one wins."""
    order = list(placement.table(("include", "exclude")))
    operands = operands_of(netlist, through_registers=False)
    chosen = []
    for rule in map(placement.needed, ("include", "exclude")):
        rule.table(("signals", "paths"))
        signals, paths = (matching_nets(netlist, rule.get(k, NONE)) for k in ("signals", "paths"))
        chosen.append(signals | reached(paths, operands))
    included, excluded = chosen
    if order[0] == "exclude":
        return frozenset(excluded - included)
    return frozenset(range(netlist.nets)) - (included - excluded)


def require_probes(netlist: Netlist, excluded: frozenset[int], entry: Entry) -> None:
    driven = [*(cell.output for cell in netlist.cells), *(flop.q for flop in netlist.flip_flops)]
    if excluded and excluded.issuperset(driven):
        raise entry.error("This leaves no gate or flip-flop to probe. Exclude fewer nets.")
