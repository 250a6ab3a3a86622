"""A first set-up file for a netlist, from its ports. It lists each guess, and so stays a draft."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import Netlist, Port
from sharesmith._masked_rtl.setup.files.toml_setup import FORMAT, ROLES
from sharesmith._verify.netlist.roles import assign_roles
from sharesmith._verify.sequential.timing import register_depth

_Sharings = dict[str, list[Sequence[int]]]
"""For each value, the nets of each share."""
_CYCLES_WITH_FEEDBACK = 64
_NUMBERED = re.compile(r"(.*?)(?:_?s(?:h|hare)?_?|_)??\[?([0-9]+)\]?((?:_[a-z]+)?)")
_RANDOM = re.compile(r"r[a]?nd|prd|fresh|mask|guard|^[rz]_?[0-9]*$|^z(?:mul|inv)", re.I)
_RESET = re.compile(r"rst|reset", re.I)
_ACTIVE_LOW = re.compile(r"^n|(?:rst|reset)_?(?:n|b|xb)", re.I)
_START = re.compile(r"start|load|^go$", re.I)
_ENABLE = re.compile(r"(?:^|_)(?:en|ce|enable|valid)(?:$|_)", re.I)
_CLOCK = re.compile(r"clk$|^clk_?i$|clock$", re.I)


class Draft(NamedTuple):
    text: str
    guesses: list[str]


def draft_setup(netlist: Netlist, shares: int | None) -> Draft:
    """`shares` says that a port which has no numbered siblings holds that many, side by side."""
    guesses: list[str] = []
    random: Sequence[int] | None = None
    with suppress(InputError):
        roles = assign_roles(netlist)
        secrets: _Sharings = {"x": list(zip(*roles.secrets, strict=True))}
        results: _Sharings = {"y": list(zip(*roles.outputs, strict=True))} if roles.outputs else {}
        random = roles.random
    if random is None:
        secrets = _sharings(netlist, "input", shares, set(ROLES))
        counts = {len(sharing) for sharing in secrets.values()}
        results = _sharings(netlist, "output", shares or max(counts, default=2), set(secrets))
        for name, sharing in (secrets | results).items():
            direction = "input" if name in secrets else "output"
            names = " ^ ".join(_joined(netlist, nets, direction) for nets in sharing)
            guesses.append(f"{name} is shared as {names}")
        if not secrets:
            guesses.append("no input looks like shares: add [secrets], and give their shares")
    inputs = [
        f'{_key(piece)} = "{name}.{share}{part}"'
        for name, sharing in secrets.items()
        for share, nets in enumerate(sharing)
        for piece, part in _pieces(netlist, nets, "input")
    ]
    taken = {net for sharing in secrets.values() for nets in sharing for net in nets}
    for port in netlist.ports.values():
        if port.direction == "input" and port.name != netlist.clock and port.nets[0] not in taken:
            value, guess = _role(port, random)
            inputs.append(f"{_key(port.name)} = {value}")
            guesses += [f"{port.name} {guess}"] if guess else []
    outputs = {
        name: [_quoted(_joined(netlist, nets, "output")) for nets in sharing]
        for name, sharing in results.items()
    }
    depth = register_depth(netlist)
    cycles = _CYCLES_WITH_FEEDBACK if depth is None else depth + 3
    guesses.append(f"{cycles} cycles are a whole operation, and its result is there in the last")
    guesses.append("the shares are applied in cycle 0, and then held")
    lines = [
        f"# How {netlist.top} is driven. docs/reference/setup-files.md has the format.",
        f"format = {FORMAT}",
        f"cycles = {cycles}\n",
        "# Check each of these, correct the file, and delete the item. Until then it is refused.",
        "guesses = [",
        *(f"    {_quoted(guess)}," for guess in guesses),
        "]\n\n[secrets]",
        *(f"{n} = {{ bits = {len(s[0])}, shares = {len(s)} }}" for n, s in secrets.items()),
        '\n# A number, a share such as "x.0", "fresh", "mask" (drawn once) or "public".',
        "# [1, 0] and { 0 = 1, 5 = 0 } are sequences, of which the last value stays.",
        "[inputs]",
        *inputs,
        '\n# Add cycle = N or when = "done" to read an output before the last cycle.\n[outputs]',
        *(f"{name} = {{ shares = [{', '.join(ports)}] }}" for name, ports in outputs.items()),
        "\n# A known answer shows that the design works under this set-up.\n# [classes]",
        f"# known = {{ {', '.join(f'{name} = 0x0' for name in secrets | results)} }}\n",
    ]
    return Draft("\n".join(lines), guesses)


def _sharings(netlist: Netlist, direction: str, shares: int | None, used: set[str]) -> _Sharings:
    """Take numbered ports of one width as shares, or else the equal parts of one port."""
    ports = [
        port
        for port in netlist.ports.values()
        if port.direction == direction and port.name != netlist.clock
        if direction == "output" or not (_RANDOM.search(port.name) or _RESET.search(port.name))
    ]
    siblings: dict[tuple[str, int], list[tuple[int, Port]]] = defaultdict(list)
    for port in ports:
        if found := _NUMBERED.fullmatch(port.name):
            siblings[found[1] + found[3], len(port.nets)].append((int(found[2]), port))
    groups = [
        (stem, [port.nets for _, port in sorted(members, key=lambda member: member[0])])
        for (stem, _), members in siblings.items()
        if len(members) > 1
    ]
    if not groups or (shares and direction == "input"):
        grouped = {nets for _, sharing in groups for nets in sharing}
        for port in ports:
            width, rest = divmod(len(port.nets), shares or 2)
            if not rest and port.nets not in grouped:
                starts = range(0, len(port.nets), width)
                groups.append((port.name, [port.nets[k : k + width] for k in starts]))
    sharings: _Sharings = {}
    for stem, sharing in groups:
        name = re.sub("^[0-9_]+", "", re.sub(r"\W", "_", stem, flags=re.A)) or "x"
        while name in used or name in sharings:
            name += "_"
        sharings[name] = list(sharing)
    return sharings


def _role(port: Port, random: Sequence[int] | None) -> tuple[str, str]:
    """Return a value for an input that is no share, and what is guessed in that."""
    if random is not None and port.nets[0] in random:
        return '"fresh"', ""
    if random is None and _RANDOM.search(port.name):
        return '"fresh"', "is uniform, secret and new in every cycle; if not, this can hide a leak"
    if len(port.nets) == 1:
        if _CLOCK.search(port.name):
            return '"clock"', ""
        if _RESET.search(port.name):
            level = int(not _ACTIVE_LOW.search(port.name))
            return f"[{level}, {1 - level}]", f"is a reset that acts at {level}, in one cycle"
        if _START.search(port.name):
            return "[0, 1, 0]", "starts the operation, in cycle 1"
        if _ENABLE.search(port.name):
            return "1", "is an enable that stays on"
    return '"public"', "is public, and keeps one value for the whole run"


def _pieces(netlist: Netlist, nets: Sequence[int], direction: str) -> Iterator[tuple[str, str]]:
    """Split a share into slices of ports, each with the slice of the share that it holds."""
    ports = (port for port in netlist.ports.values() if port.direction == direction)
    places = {net: (port, k) for port in ports for k, net in enumerate(port.nets)}
    start = 0
    while start < len(nets):
        port, first = places[nets[start]]
        size = 1
        while first + size < len(port.nets) and port.nets[first + size] in nets[start + size :][:1]:
            size += 1
        indices = port.indices[first : first + size]
        piece = port.name + f"[{indices[-1]}:{indices[0]}]" * (size < len(port.nets))
        yield piece, f"[{start + size - 1}:{start}]" * (size < len(nets))
        start += size


def _joined(netlist: Netlist, nets: Sequence[int], direction: str) -> str:
    pieces = [piece for piece, _ in _pieces(netlist, nets, direction)]
    return pieces[0] if len(pieces) == 1 else f"{{{', '.join(reversed(pieces))}}}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.A) else _quoted(name)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
