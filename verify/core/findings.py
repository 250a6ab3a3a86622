"""A fault of a core in a designer's terms, once a concrete run has borne it out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sharesmith._verify.core.netlist import CoreNetlist
from sharesmith._verify.core.run import Runs
from sharesmith._verify.core.search import Trail
from sharesmith._verify.core.steps import Steps
from sharesmith._verify.explain.findings import Finding, Probe

_LISTED = 12


def confirm(steps: Steps, trail: Trail) -> Finding | None:
    """Explain a leak or a bias, unless the core cannot be made to show it."""
    core, fault, runs = steps.core, trail.stop.fault, Runs(steps, trail)
    if not runs.is_real():
        return None
    if fault.kind == "forbidden":
        return Finding(f"{describe(core, trail)}.")
    if fault.probe is None:
        return Finding(f"{describe(core, trail)}. A refresh, a guard or a clearing is missing.")
    earlier, later = _leaking_cells(core, trail)
    difference = runs.distinguish(earlier, later)
    if difference is None:
        return None
    one, other = difference.ones
    reason = (
        f"{describe(core, trail)}. In {difference.runs:,} simulated runs with each of two secrets, "
        f"their sum was 1 in {one:,} and in {other:,}."
    )
    wire = _meeting_wire(core, [core.cells[cell] for cell in (*earlier, *later)])
    sees = tuple(core.name(net) for net in _seen_by(core, wire))
    probe = Probe(core.name(wire), core.netlist.sources.get(wire, ""), sees, _signals(core, trail))
    return Finding(reason, (probe,), difference.secrets)


def describe(core: CoreNetlist, trail: Trail, is_reached: bool = True) -> str:
    """Say what is wrong, or what could not be proved, and when."""
    fault, where = trail.stop.fault, trail.stop.where
    when = _when(core, trail) if is_reached else "In a state that no run was found to reach"
    if fault.kind == "forbidden":
        return f"{when}, {_listed(map(core.name, fault.members))} {fault.reason}"
    if fault.kind == "leak":
        return f"{when}, one probe sees {_listed(_signals(core, trail))}"
    if fault.probe is not None:
        return f"{when}, for a probe on {core.name(core.native.cone(fault.probe)[0])}"
    nets = core.outputs if where == "output" else core.cells
    names = _listed(core.name(nets[member]) for member in fault.members)
    subject = f"the outputs {names}" if where == "output" else f"the next values of {names}"
    if fault.kind == "biased":
        return f"{when}, {subject} are not jointly uniform"
    return when + (f", for {subject}" if names else "")


def _when(core: CoreNetlist, trail: Trail) -> str:
    controls = [move.control for move in trail.moves]
    if trail.stop.where not in ("glitch", "limit", "verdict"):
        controls.pop()
    if not controls:
        return "In the first cycle of reset"
    high = [
        core.name(net) for net, bit in zip(trail.tracked, controls[-1], strict=True) if bit == 1
    ]
    return f"In cycle {len(controls)} after reset" + (f", with {_listed(high)} set" if high else "")


def _leaking_cells(core: CoreNetlist, trail: Trail) -> tuple[list[int], list[int]]:
    """The cells that leak, before the last move and after it."""
    fault = trail.stop.fault
    cells = core.native.cone(fault.probe)[1]
    first = [cells[member] for member in fault.members if member < len(cells)]
    second = [cells[member - len(cells)] for member in fault.members if member >= len(cells)]
    return (first, second) if trail.stop.where == "transition" else ([], first)


def _signals(core: CoreNetlist, trail: Trail) -> tuple[str, ...]:
    earlier, later = (
        [core.name(core.cells[c]) for c in part] for part in _leaking_cells(core, trail)
    )
    is_later = trail.stop.where == "transition"
    return (*earlier, *(f"the next {name}" if is_later else name for name in later))


def _meeting_wire(core: CoreNetlist, nets: Sequence[int]) -> int:
    """The first wire that sees them all, with a name if any has one."""
    seen = {net: 1 << place for place, net in enumerate(dict.fromkeys(nets))}
    everything = (1 << len(seen)) - 1
    for cell in core.netlist.cells:
        for net in cell.inputs:
            if net in seen:
                seen[cell.output] = seen.get(cell.output, 0) | seen[net]
    wires = [net for net, part in seen.items() if part == everything]
    return next((net for net in wires if net in core.netlist.names), wires[0])


def _seen_by(core: CoreNetlist, wire: int) -> list[int]:
    behind = {wire}
    for cell in reversed(core.netlist.cells):
        if cell.output in behind:
            behind.update(cell.inputs)
    return [net for net in core.cells if net in behind]


def _listed(names: Iterable[str]) -> str:
    found = list(names)
    more = f" and {len(found) - _LISTED} more" if len(found) > _LISTED else ""
    return ", ".join(found[:_LISTED]) + more
