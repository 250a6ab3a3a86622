"""Our own set-up files. docs/reference/setup-files.md has the format."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from sharesmith._base.document import Entry
from sharesmith._base.errors import suggestion
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup.files.notation import (
    MAX_BITS,
    MAX_CYCLES,
    MAX_SIMULATIONS,
    SLICE,
    cycle_set,
    listed,
    port_nets,
    slice_indices,
    verilog_constant,
)
from sharesmith._masked_rtl.setup.files.placement import matching_nets, require_probes
from sharesmith._masked_rtl.setup.files.stimulus import (
    FRESH,
    MAX_SHARES,
    ClassValues,
    Share,
    Stimulus,
    first_cycle_with,
)
from sharesmith._masked_rtl.setup.run import InputBit, OutputBit, Pattern, RunSetup

FORMAT = 1
ROLES = ("fresh", "mask", "public", "clock")
_KEYS = (
    "format", "guesses", "cycles", "secrets", "inputs", "outputs", "classes", "only_classes",
    "probe", "exclude", "model", "order", "simulations", "start_at_zero",
)  # fmt: skip
_MODELS: tuple[Literal["standard", "glitch", "transition"], ...]
_MODELS = ("standard", "glitch", "transition")
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_VALUE = re.compile(r"(?P<value>.*?)(?: (?P<order>low|high) first)?(?P<again> again)?")
_SOURCE = re.compile(
    rf"(?P<not>~?)(?P<name>{_NAME})(?:\.(?P<part>[0-9]{{1,4}}|{_NAME}))?{SLICE}?",
)
_AN_INPUT = 'a number, a share such as "x.0", "fresh", "mask" or "public"'


class _Secret(NamedTuple):
    bits: int
    shares: int
    entry: Entry


def read_toml(root: Entry, netlist: Netlist) -> RunSetup:
    if (version := root.get("format", FORMAT)).integer(1, 1000) > FORMAT:
        raise version.error(f"This sharesmith reads set-ups of format {FORMAT}. Upgrade it.")
    given = root.table(_KEYS)
    if (guesses := root.get("guesses", [])).items():
        raise guesses.error(
            "This set-up is still a draft, and a verdict on guesses would mean nothing. Check each "
            "item of 'guesses' against the design, correct the file, and delete the item."
        )
    cycles = root.needed("cycles").integer(1, MAX_CYCLES)
    secrets = _read_secrets(root.needed("secrets"))
    stimulus = _Inputs(netlist, root.needed("inputs"), secrets, cycles).stimulus
    outputs = {
        name: (entry, _output_bits(name, entry, netlist, secrets))
        for name, entry in root.get("outputs", {}).table().items()
    }
    widths = {name: len(bits) for name, (_, bits) in outputs.items()}
    place = root.get("classes", {})
    run = stimulus.build(cycles, _read_classes(place, secrets, widths), place)
    only_classes = root.get("only_classes", False)
    if only_classes.flag() and not place.value:
        raise only_classes.error("only_classes needs the classes. Add [classes], or remove it.")
    probe, exclude = root.get("probe", f"0-{cycles - 1}"), root.get("exclude", [])
    if not (probed := cycle_set(probe, 0, cycles)):
        raise probe.error("No cycle is probed. Name some, or remove the line to probe them all.")
    excluded = frozenset(net for item in exclude.items() for net in matching_nets(netlist, item))
    require_probes(netlist, excluded, exclude)
    model = next((model for model in _MODELS if model == root.get("model", None).value), None)
    if "model" in given and model is None:
        raise given["model"].mismatch(f"one of {', '.join(_MODELS)}")
    read_in = {name: _output_cycle(entry, netlist, run) for name, (entry, _) in outputs.items()}
    order, count = given.get("order"), given.get("simulations")
    return replace(
        run,
        outputs=tuple(
            bit._replace(cycle=read_in[name]) for name, (_, bits) in outputs.items() for bit in bits
        ),
        probed_cycles=probed,
        excluded=excluded,
        model=model,
        order=order.integer(1, MAX_SHARES) if order else None,
        simulations=count.integer(1, MAX_SIMULATIONS) if count else None,
        classes_only=only_classes.flag(),
        starts_at_zero=root.get("start_at_zero", False).flag(),
        notes=tuple(stimulus.notes),
    )


def _read_secrets(table: Entry) -> dict[str, _Secret]:
    secrets = {}
    for name, entry in table.table().items():
        if name in ROLES or not re.fullmatch(_NAME, name):
            raise entry.error(f"{name!r} cannot name a secret. Choose a plain word, such as key.")
        if not isinstance(entry.value, dict):
            raise entry.mismatch("like { bits = 8, shares = 2 }")
        entry.table(("bits", "shares"))
        bits = entry.needed("bits").integer(1, MAX_BITS)
        secrets[name] = _Secret(bits, entry.needed("shares").integer(1, MAX_SHARES), entry)
    return secrets


class _Inputs:
    """Reads the table of inputs into `stimulus`."""

    def __init__(
        self, netlist: Netlist, table: Entry, secrets: Mapping[str, _Secret], cycles: int
    ) -> None:
        self._secrets, self._cycles = secrets, cycles
        self.stimulus = stimulus = Stimulus(netlist, table, first_cycle=0)
        owners: dict[int, Entry] = {}
        for name, entry in table.table().items():
            nets = port_nets(netlist, entry, name, "input")
            for net in nets:
                if net in owners:
                    raise stimulus.two_roles(entry, owners[net], net)
                owners[net] = entry
            if entry.value == "clock":
                stimulus.take_as_clock(entry, nets)
            else:
                self._read_sequence(entry, nets)
        left_out = stimulus.left_out()
        for net in left_out & owners.keys():
            raise owners[net].error(f"{owners[net].name} has no value in cycle 0. Add 0 = 0.")
        stimulus.refuse_left_out(left_out, '"NAME" = 0 or "NAME" = "public" under [inputs].')
        self._require_all_bits()
        self._require_meant_repeats()

    def _read_sequence(self, entry: Entry, nets: list[int]) -> None:
        starts = {0: entry}
        if isinstance(entry.value, dict):
            starts = {}
            for key, item in entry.table().items():
                if not re.fullmatch("0|[1-9][0-9]{0,8}", key):
                    raise item.error(f"{key!r} is no cycle. Write {{ 0 = 1, 5 = 0 }}, for example.")
                starts[int(key)] = item
        free = 0
        for cycle, start in sorted(starts.items()):
            if cycle < free:
                raise start.error(
                    f"{entry.name} gets two values in cycle {cycle}. Start this one in cycle "
                    f"{free} or later."
                )
            free = cycle
            for item in start.items() if isinstance(start.value, list) else [start]:
                for word in self._words(item, entry.name, nets, free):
                    if free >= self._cycles:
                        raise item.error(
                            f"{entry.name} gets a value in cycle {free}, but the run ends with "
                            f"cycle {self._cycles - 1}. Raise 'cycles'."
                        )
                    for net, value in zip(nets, word, strict=True):
                        self.stimulus.give(item, free, net, value)
                    free += 1

    def _words(
        self, item: Entry, port: str, nets: list[int], cycle: int
    ) -> Iterator[list[InputBit | Share]]:
        """Yield the port's bits for one cycle, or for several if the value is sent in words."""
        width = len(nets)
        found = _VALUE.fullmatch(" ".join(str(item.value).split()))
        if not found or type(item.value) not in (int, str):
            raise item.error(f"Each value of {port} must be {_AN_INPUT}.")
        bits: list[InputBit | Share]
        if source := _SOURCE.fullmatch(found["value"]):
            bits = self._source(item, source, nets, cycle)
        elif None in (constant := _constant(item, found["value"], width, _AN_INPUT)):
            raise item.error('An input has no open digits. Give those bits "mask" or "public".')
        else:
            bits = [InputBit(bit or 0) for bit in constant]
        if len(bits) % width or (len(bits) > width and not found["order"]):
            fix = "Take a slice of one of them."
            if len(bits) % width == 0:
                fix = f'To send it in words, write "{found["value"]} low first" or high first.'
            raise item.error(f"{port} has {width} bits, and {found['value']} {len(bits)}. {fix}")
        starts = range(0, len(bits), width)
        for start in reversed(starts) if found["order"] == "high" else starts:
            yield bits[start : start + width]

    def _source(
        self, item: Entry, found: re.Match[str], nets: list[int], cycle: int
    ) -> list[InputBit | Share]:
        name, part, indices = found["name"], found["part"], slice_indices(found)
        is_inverted = bool(found["not"])
        if secret := self._secrets.get(name):
            if not (part and part.isdecimal() and int(part) < secret.shares):
                last = f"{name}.{secret.shares - 1}"
                raise item.error(f"The shares of {name} are {name}.0 to {last}. Name one of them.")
            if indices and max(indices) >= secret.bits:
                raise item.error(
                    f"{name} has {secret.bits} bits. Keep within [{secret.bits - 1}:0]."
                )
            return [Share((name, k), int(part), is_inverted) for k in indices or range(secret.bits)]
        if found[0] == "fresh":
            return [FRESH] * len(nets)
        if name not in ("mask", "public") or (indices and not part):
            hint = suggestion(name, [*self._secrets, *ROLES]) if name not in ROLES else ""
            raise item.error(
                f"{found[0]!r} is not {_AN_INPUT}.{hint} The secrets are: "
                f"{listed(self._secrets) or 'none'}."
            )
        draw = self.stimulus.mask if name == "mask" else self.stimulus.public
        if part:
            bits = [draw((part, k), f"{name}.{part}[{k}]") for k in indices or range(len(nets))]
        else:
            bits = [draw((net, cycle), self.stimulus.name(net, cycle)) for net in nets]
        return [bit._replace(constant=int(is_inverted)) for bit in bits]

    def _require_all_bits(self) -> None:
        counts = self.stimulus.share_counts
        for name, secret in self._secrets.items():
            for bit in range(secret.bits):
                if (name, bit) not in counts:
                    raise secret.entry.error(
                        f'No input gets a share of {name}[{bit}]. Add one, as in p = "{name}.0", '
                        "or correct the secret's bits."
                    )
                counts[name, bit] = secret.shares

    def _require_meant_repeats(self) -> None:
        for entry, net, other in self.stimulus.repeated_shares():
            names = f"{self.stimulus.name(net)} and {self.stimulus.name(other)}"
            if entry.value.split()[-1] != "again":
                raise entry.error(
                    f"{names} get the very same share or mask, so they are not independent. Give "
                    f'each its own or, if that is meant, write "{entry.value} again".'
                )


def _constant(entry: Entry, text: str, width: int, wanted: str) -> Pattern:
    """A plain number is as wide as its place; one in Verilog's form has a width of its own."""
    if "'" in text:
        return verilog_constant(entry, text)
    try:
        number = int(text, 0)
    except ValueError:
        raise entry.mismatch(wanted) from None
    if not 0 <= number < 1 << width:
        raise entry.error(f"{text[:40]} does not fit in {width} bits. Give 0 to 2^{width} - 1.")
    return tuple(number >> k & 1 for k in range(width))


def _output_bits(
    name: str, entry: Entry, netlist: Netlist, secrets: Mapping[str, _Secret]
) -> list[OutputBit]:
    if name in secrets:
        raise entry.error(f"{name} is the name of a secret too. Give the output another.")
    if not isinstance(entry.value, dict):
        raise entry.mismatch('like { shares = ["q0", "q1"], cycle = 3 }')
    entry.table(("shares", "cycle", "when"))
    items = entry.needed("shares").items()
    shares = [port_nets(netlist, item, item.text().removeprefix("~"), "output") for item in items]
    if len(set(map(len, shares))) != 1:
        raise entry.needed("shares").mismatch("output ports or slices, all of one width")
    is_inverted = sum(item.text().startswith("~") for item in items) % 2 == 1
    bits = enumerate(zip(*shares, strict=True))
    return [OutputBit(f"{name}[{k}]", nets, 0, is_inverted) for k, nets in bits]


def _output_cycle(entry: Entry, netlist: Netlist, run: RunSetup) -> int:
    if not (when := entry.table().get("when")):
        return entry.get("cycle", run.cycles - 1).integer(0, run.cycles - 1)
    nets = port_nets(netlist, when, when.text().removeprefix("~"), "output")
    if "cycle" in entry.value or len(nets) != 1:
        raise when.error("Give either 'cycle', or 'when' with one bit of an output, such as done.")
    level = int(not when.text().startswith("~"))
    start = max(cycle for cycle, _ in run.shares) + 1
    if (cycle := first_cycle_with(netlist, run, {nets[0]: level}, start)) is None:
        raise when.error(
            f"{when.value} is not 1 in every run in any cycle from {start}, after the last share, "
            "to the end. Raise 'cycles', or look at the resets and enables."
        )
    return cycle


def _read_classes(
    table: Entry, secrets: Mapping[str, _Secret], outputs: Mapping[str, int]
) -> list[ClassValues]:
    widths = {name: secret.bits for name, secret in secrets.items()} | dict(outputs)
    wanted = 'a number, "random", or a pattern such as "8\'h0$"'
    classes = []
    for title, entry in table.table().items():
        values: dict[str, Pattern] = {name: (None,) * width for name, width in widths.items()}
        for name, item in entry.table(widths).items():
            if item.value != "random":
                values[name] = _constant(item, str(item.value), widths[name], wanted)
            if len(values[name]) != widths[name]:
                raise item.mismatch(f"{widths[name]} bits wide")
        bits = (((name, k), bit) for name in secrets for k, bit in enumerate(values[name]))
        fixed = {place: bit for place, bit in bits if bit is not None}
        classes.append(ClassValues(title, fixed, sum((values[name] for name in outputs), ())))
    if len(classes) > 1:
        return classes
    unchecked = (None,) * sum(outputs.values())
    zeros = {(name, k): 0 for name, secret in secrets.items() for k in range(secret.bits)}
    random, zero = ClassValues("random", {}, unchecked), ClassValues("zero", zeros, unchecked)
    if classes and not classes[0].fixed:
        return [*classes, zero]
    return [random, *(classes or [zero])]
