"""PROLEAD's configurations, read with the meaning that its simulator gives them."""

from __future__ import annotations

import re
from dataclasses import replace

from sharesmith._base.document import Entry
from sharesmith._masked_rtl.netlist.gates import ONE, Cell, FlipFlop, Netlist
from sharesmith._masked_rtl.setup.files.notation import (
    MAX_CYCLES,
    MAX_SIMULATIONS,
    SLICE,
    cycle_set,
    listed,
    net_of,
    port_bits,
    port_nets,
    slice_indices,
    slices,
    verilog_constant,
)
from sharesmith._masked_rtl.setup.files.placement import EVERY, NONE, require_probes, unplaced_nets
from sharesmith._masked_rtl.setup.files.stimulus import (
    FRESH,
    MAX_SHARES,
    ClassValues,
    Share,
    Stimulus,
    first_cycle_with,
)
from sharesmith._masked_rtl.setup.run import InputBit, OutputBit, Pattern, RunSetup

_SECRET = "group"
_LONGEST_NAME = 80
_SHARE = re.compile(rf"(?P<not>~?)group_in(?P<share>[0-9]{{1,4}}){SLICE}")
_FRESH_KEYS = ("always_random_inputs", "always_random_inputs_rising_edge")
_KEYS = {
    "": "performance hardware simulation side_channel_analysis",
    "performance": "compact_distributions max_number_of_threads minimize_probing_sets "
    "number_of_entries_in_report number_of_probing_sets_per_step remove_full_probing_sets",
    "hardware": "clock_signal_name",
    "simulation": "groups input_sequence number_of_clock_cycles end_condition end_wait_cycles "
    "output_shares expected_output number_of_simulations number_of_simulations_per_step "
    f"number_of_simulations_per_write waveform_simulation {' '.join(_FRESH_KEYS)}",
    "side_channel_analysis": "order transitional_leakage relaxed_model clock_cycles variate "
    "distance probe_placement effect_size beta_threshold",
}
_BITS = [{"base": 2, "exponent": 1, **more} for more in ({}, {"is_additive": True})]
_EVERYTHING = [
    {"include": {"signals": every, **more}, "exclude": {"signals": NONE, **less}}
    for every in EVERY
    for more in ({}, {"paths": every}, {"paths": NONE})
    for less in ({}, {"paths": NONE})
]
_REFUSED: dict[str, dict[str, tuple[str, list[object]]]] = {
    "": {
        "fault_injection": ("injects no faults", []),
        "analysis_strategy": ("injects no faults", ["sca"]),
        "software": ("takes this file as the set-up of hardware", []),
        "input_finite_field": ("shares bits by XOR, in GF(2)", [*_BITS]),
        "output_finite_field": ("shares bits by XOR, in GF(2)", [*_BITS]),
    },
    "hardware": {"timing": ("changes the inputs at the rising edge", ["rising_edge"])},
    "simulation": {
        "fault_detection_flags": ("injects no faults", [[]]),
        "always_random_inputs_falling_edge": ("changes the inputs at the rising edge", [[]]),
        "always_random_inputs_both_edges": ("changes the inputs at the rising edge", [[]]),
    },
    "side_channel_analysis": {
        "notion": ("checks probing security under a set-up", ["ps", "probing security"]),
        "alpha_threshold": ("sets its threshold by the number of probe sets", [5]),
        "extension_routes": ("follows a glitch through every gate", [*_EVERYTHING]),
        "observed_extensions": ("lets a probe see all that reaches it", [*_EVERYTHING]),
    },
}
"""The keys that we cannot honour: why, and the values with which they ask for nothing."""


def read_prolead(root: Entry, netlist: Netlist) -> RunSetup:
    _refuse_other_keys(root)
    simulation = root.needed("simulation")
    cycles = simulation.needed("number_of_clock_cycles").integer(1, MAX_CYCLES)
    groups = _constants(simulation.get("groups", []))
    stimulus = Stimulus(netlist, simulation.needed("input_sequence"), first_cycle=1)
    clock = root.needed("hardware").needed("clock_signal_name")
    stimulus.take_as_clock(clock, port_nets(netlist, clock, clock.text(), "input"))
    _read_inputs(simulation, netlist, stimulus, groups)
    outputs = _output_shares(simulation.get("output_shares", []), netlist)
    classes = _classes(simulation, groups, len(outputs), stimulus)
    run = stimulus.build(cycles, classes, simulation.get("groups", []))
    if (end := _last_cycle(simulation, netlist, run, stimulus.notes)) + 1 < cycles:
        run = stimulus.build(end + 1, classes, simulation.get("groups", []))
    run = _with_analysis(root.get("side_channel_analysis", {}), netlist, run, cycles)
    count = simulation.table().get("number_of_simulations")
    return replace(
        run,
        outputs=tuple(OutputBit(f"output[{k}]", nets, end) for k, nets in enumerate(outputs)),
        simulations=count.integer(1, MAX_SIMULATIONS) if count else None,
        classes_only=bool(groups),
        starts_at_zero=True,
        notes=(
            "The configuration counts cycles from 1, and this verdict from 0.",
            *stimulus.notes,
            *run.notes,
        ),
    )


def with_prolead_power_up(netlist: Netlist) -> Netlist:
    """PROLEAD starts every output of a flip-flop at 0, the inverted one too."""
    started = netlist.nets
    inverted = {net for flop in netlist.flip_flops for pin, net in flop.pins if pin == "QN"}
    cells = (
        Cell(c.kind, (*c.inputs, started), c.output, c.truth << (1 << len(c.inputs)))
        if c.output in inverted
        else c
        for c in netlist.cells
    )
    flops = (*netlist.flip_flops, FlipFlop(ONE, started, 0))
    return replace(netlist, nets=started + 1, cells=tuple(cells), flip_flops=flops)


def _refuse_other_keys(root: Entry) -> None:
    for section, known in _KEYS.items():
        refused = _REFUSED.get(section, {})
        table = root.get(section, {}) if section else root
        for key, entry in table.table([*known.split(), *refused, "$schema"]).items():
            if key in refused and entry.value not in refused[key][1]:
                raise entry.error(
                    f"{key} cannot be honoured: sharesmith {refused[key][0]}. Remove the key to "
                    "check the rest."
                )


def _constants(entry: Entry) -> list[Pattern]:
    patterns = [verilog_constant(item, item.text()) for item in entry.items()]
    if len(set(map(len, patterns))) > 1:
        raise entry.error(f"The values of {entry.name} differ in width. Give them all the same.")
    return patterns


def _read_inputs(
    simulation: Entry, netlist: Netlist, stimulus: Stimulus, groups: list[Pattern]
) -> None:
    fresh = {}
    for entry in (item for key in _FRESH_KEYS for item in simulation.get(key, []).items()):
        for net in port_nets(netlist, entry, entry.text(), "input"):
            stimulus.give(entry, 0, net, FRESH)
            fresh[net] = entry
    cycle = 0
    for step in simulation.needed("input_sequence").items():
        step.table(("signals", "hold_for_cycles"))
        for signal in step.needed("signals").items():
            for net, value in _assignment(signal, netlist, stimulus, cycle, groups):
                if net in fresh:
                    raise stimulus.two_roles(signal.needed("name"), fresh[net], net)
                stimulus.give(signal.needed("name"), cycle, net, value)
        cycle += step.get("hold_for_cycles", 1).integer(1, MAX_CYCLES)
    # PROLEAD holds any such input at 0. That is harmless only where it has no effect.
    left_out = stimulus.left_out()
    stimulus.refuse_left_out(
        left_out & stimulus.used, '{"name": "NAME", "value": ...} to its signals.'
    )
    for net in left_out:
        stimulus.give(simulation, 0, net, InputBit())
    if left_out:
        stimulus.notes.append(
            f"The configuration leaves out {listed(slices(netlist, left_out))}, which no flip-flop "
            "or output depends on: taken as 0."
        )
    if repeated := stimulus.repeated_shares():
        names = listed(slices(netlist, (net for _, *nets in repeated for net in nets)))
        stimulus.notes.append(f"The same share is on two inputs at once, among {names}.")


def _assignment(
    signal: Entry, netlist: Netlist, stimulus: Stimulus, cycle: int, groups: list[Pattern]
) -> list[tuple[int, InputBit | Share]]:
    signal.table(("name", "value"))
    name, value = signal.needed("name"), signal.needed("value")
    bits = port_bits(netlist, name, name.text())
    values: list[Share | int | None]
    if found := _SHARE.fullmatch("".join(value.text().split())):
        indices = slice_indices(found) or ()
        if groups and max(indices) >= len(groups[0]):
            raise value.error(f"The groups have only {len(groups[0])} bits. Keep within them.")
        values = [Share((_SECRET, k), int(found["share"]), bool(found["not"])) for k in indices]
    elif "'" in value.text() and not re.search("[xzXZ]", value.text()):
        values = list(verilog_constant(value, value.text()))
    else:
        raise value.mismatch("a constant such as 4'h0 or 4'h$, or a share such as group_in0[3:0]")
    if len(values) != len(bits):
        raise value.error(
            f"{name.value} has {len(bits)} bits, and its value {len(values)}. Make them agree."
        )
    given: list[tuple[int, InputBit | Share]] = []
    for (port, index), bit in zip(bits, values, strict=True):
        # A published configuration clears more bits than its port has, to no effect in PROLEAD.
        if bit == 0 and index not in port.indices and port.direction == "input" and cycle:
            continue
        net = net_of(name, port, index, "input")
        if bit is None:
            given.append((net, stimulus.mask((net, cycle), stimulus.name(net, cycle))))
        else:
            given.append((net, bit if isinstance(bit, Share) else InputBit(bit)))
    return given


def _output_shares(entry: Entry, netlist: Netlist) -> list[tuple[int, ...]]:
    shares = [port_nets(netlist, item, item.text(), "output") for item in entry.items()]
    if len(set(map(len, shares))) > 1:
        raise entry.error("The output shares differ in width. Give them all the same.")
    return list(zip(*shares, strict=True))


def _classes(
    simulation: Entry, groups: list[Pattern], width: int, stimulus: Stimulus
) -> list[ClassValues]:
    entry = simulation.get("expected_output", [])
    expected = _constants(entry)
    if expected and (len(expected), len(expected[0])) != (len(groups), width):
        raise entry.error(
            f"expected_output needs a value for each of the {len(groups)} groups, as wide as each "
            f"of the output_shares ({width} bits). Make them agree."
        )
    if not groups:
        return [
            ClassValues("random", {}),
            ClassValues("0", dict.fromkeys(stimulus.share_counts, 0)),
        ]
    return [
        ClassValues(
            item.text() if len(item.text()) <= _LONGEST_NAME else f"group {k + 1}",
            {(_SECRET, index): bit for index, bit in enumerate(group) if bit is not None},
            expected[k] if expected else (),
        )
        for k, (item, group) in enumerate(zip(simulation.needed("groups").items(), groups))  # noqa: B905
    ]


def _last_cycle(simulation: Entry, netlist: Netlist, run: RunSetup, notes: list[str]) -> int:
    """PROLEAD stops once all runs meet the end condition, and reads the outputs then."""
    levels: dict[int, int] = {}
    for signal in simulation.get("end_condition", []).items():
        signal.table(("name", "value"))
        name, value = signal.needed("name"), signal.needed("value")
        nets = port_nets(netlist, name, name.text(), "output")
        bits = [bit for bit in verilog_constant(value, value.text()) if bit is not None]
        if len(bits) != len(nets):
            raise value.mismatch(f"a constant of {len(nets)} bits")
        levels.update(zip(nets, bits, strict=True))
    wait = simulation.get("end_wait_cycles", 0).integer(0, MAX_CYCLES)
    if not levels:
        return run.cycles - 1
    if (end := first_cycle_with(netlist, run, levels)) is None:
        raise simulation.needed("end_condition").error(
            f"The end condition is not met in {run.cycles:,} cycles. Raise number_of_clock_cycles, "
            "correct the inputs, or remove the condition to check the start of an operation."
        )
    notes.append(f"The end condition is met in cycle {end}.")
    return min(end + wait, run.cycles - 1)


def _with_analysis(analysis: Entry, netlist: Netlist, run: RunSetup, cycles: int) -> RunSetup:
    order = analysis.get("order", 1).integer(1, MAX_SHARES)
    has_transitions = analysis.get("transitional_leakage", True).flag()
    notes = []
    if analysis.get("relaxed_model", False).flag():
        has_transitions = True
        notes.append(
            "The configuration asks for PROLEAD's relaxed model, in which a stable input of a gate "
            "can stop a glitch. This verdict is in the stricter model, in which none does: a pass "
            "holds in both, but a leak may not be one in the relaxed model."
        )
    chosen = analysis.get("clock_cycles", [f"1-{cycles}"])
    if not (probed := cycle_set(chosen, 1, cycles) & run.probed_cycles):
        raise chosen.error(f"No cycle of the run's {run.cycles:,} is probed. Name at least one.")
    variate = analysis.get("variate", "univariate")
    if variate.text() not in ("univariate", "multivariate"):
        raise variate.mismatch('"univariate" or "multivariate", which includes the exclusive sets')
    distance = analysis.get("distance", 10).integer(0, MAX_CYCLES)
    excluded: frozenset[int] = frozenset()
    if placement := analysis.table().get("probe_placement"):
        excluded = unplaced_nets(netlist, placement)
        require_probes(netlist, excluded, placement)
    return replace(
        run,
        model="transition" if has_transitions else "glitch",
        order=order,
        probed_cycles=probed,
        probe_distance=0 if variate.value == "univariate" else distance,
        excluded=excluded,
        notes=tuple(notes),
    )
