"""The notation that both formats share: slices of ports, constants and ranges of cycles."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby

from sharesmith._base.document import Entry
from sharesmith._base.errors import suggestion
from sharesmith._masked_rtl.netlist.gates import Netlist, Port
from sharesmith._masked_rtl.setup.run import Pattern

MAX_BITS = 1 << 16
MAX_CYCLES = 100_000
MAX_SIMULATIONS = 1 << 40
SLICE = r"(?:\[(?P<left>[0-9]{1,5})(?::(?P<right>[0-9]{1,5}))?\])"
_CONSTANT = re.compile(r"(~?)([0-9]{1,5})'([bhd])([0-9a-f$xz]+)")
_REPEATED = re.compile(r"\{(?:[0-9]+'d)?([0-9]{1,5})(\{.*\})\}")


def slice_indices(found: re.Match[str]) -> range | None:
    """Return the indices that `SLICE` matched, from the least significant bit up."""
    if found["left"] is None:
        return None
    left, right = int(found["left"]), int(found["right"] or found["left"])
    step = 1 if left >= right else -1
    return range(right, left + step, step)


def port_bits(netlist: Netlist, entry: Entry, text: str) -> list[tuple[Port, int]]:
    """Read `a`, `a[7:4]` or `{a[0], b}` as ports and declared indices, from the lowest bit up."""
    bits: list[tuple[Port, int]] = []
    for part in reversed(_parts(re.sub(r" ?([][{},:]) ?", r"\1", " ".join(text.split())))):
        name, indices = part.removeprefix("\\"), None
        if name not in netlist.ports and (found := re.fullmatch(f"(?P<name>.+){SLICE}", name)):
            name, indices = found["name"], slice_indices(found)
        if not (port := netlist.ports.get(name)):
            folded = {known.lower(): known for known in netlist.ports}
            hint = suggestion(name, folded)
            close = next((known for low, known in folded.items() if repr(low) in hint), None)
            fix = f"Did you mean {close!r}?" if close else f"It has: {listed(netlist.ports)}."
            raise entry.error(f"{netlist.top} has no port {name!r}. {fix}")
        bits += [(port, index) for index in indices or port.indices]
        if len(bits) > MAX_BITS:
            raise entry.error(f"This names more than the limit of {MAX_BITS:,} bits.")
    return bits


def net_of(entry: Entry, port: Port, index: int, direction: str) -> int:
    if port.direction != direction:
        raise entry.error(f"{port.name} is an {port.direction}. Name an {direction} here.")
    if index not in (indices := port.indices):
        raise entry.error(
            f"{port.name} has no bit {index}. Keep within {port.name}[{indices[-1]}:{indices[0]}]."
        )
    return port.nets[indices.index(index)]


def port_nets(netlist: Netlist, entry: Entry, text: str, direction: str) -> list[int]:
    return [net_of(entry, *bit, direction) for bit in port_bits(netlist, entry, text)]


def port_bits_by_slice(netlist: Netlist, nets: Iterable[int]) -> dict[str, list[int]]:
    """Group some input nets into the fewest slices."""
    wanted, named = set(nets), {}
    for port in netlist.ports.values():
        if port.direction != "input" or wanted.isdisjoint(port.nets):
            continue
        bits = zip(port.indices, port.nets, strict=True)
        for is_wanted, group in groupby(bits, lambda bit: bit[1] in wanted):
            (low, *higher), members = zip(*group, strict=True)
            part = f"[{higher[-1]}:{low}]" if higher else f"[{low}]"
            if is_wanted:
                named[port.name + part * (len(members) < len(port.nets))] = list(members)
    return named


def slices(netlist: Netlist, nets: Iterable[int]) -> list[str]:
    return list(port_bits_by_slice(netlist, nets))


def listed(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def verilog_constant(entry: Entry, text: str, depth: int = 0) -> Pattern:
    """Read `8'h6$`, `~2'b01`, `4'd9` or several in braces. A digit `$`, x or z is left open."""
    text = "".join(text.split()).replace("_", "").lower()
    bits: Pattern
    if depth < 8 and (found := _REPEATED.fullmatch(text)):
        bits = verilog_constant(entry, found[2], depth + 1)
        bits *= min(int(found[1]), MAX_BITS // len(bits) + 1)
    elif depth < 8 and (parts := _parts(text)) != [text]:
        bits = ()
        for part in parts:
            bits = (verilog_constant(entry, part, depth + 1) + bits)[: MAX_BITS + 1]
    else:
        bits = _plain_constant(entry, text)
    if not 0 < len(bits) <= MAX_BITS:
        raise entry.error(f"A constant must have from 1 to {MAX_BITS:,} bits.")
    return bits


def _plain_constant(entry: Entry, text: str) -> Pattern:
    wrong = f"{text[:60]!r} is no constant. Write a width and digits that fit it, as in 8'h63."
    if not (found := _CONSTANT.fullmatch(text)):
        raise entry.error(wrong)
    width, base, digits = int(found[2]), found[3], found[4]
    size = 1 if base == "b" else 4
    bits: list[int | None] = []
    try:
        if base == "d":
            bits += map(int, reversed(f"{int(digits):b}"))
        for digit in reversed(digits) if base != "d" else ():
            value = None if digit in "$xz" else int(digit, 1 << size)
            bits += [None if value is None else value >> k & 1 for k in range(size)]
    except ValueError:
        raise entry.error(wrong) from None
    # Zeros in front of random digits would quietly fix bits that were meant to be random.
    if 1 in bits[width:] or (len(bits) < width and None in bits):
        raise entry.error(wrong)
    bits = (bits + [0] * width)[:width]
    return tuple(bit if bit is None else bit ^ bool(found[1]) for bit in bits)


def _parts(text: str) -> list[str]:
    """Split what is in braces at its outer commas."""
    if not (text.startswith("{") and text.endswith("}")):
        return [text]
    parts, depth, start = [], 0, 1
    for place, sign in enumerate(text):
        depth += (sign == "{") - (sign == "}")
        if (sign == "," and depth == 1) or place == len(text) - 1:
            parts.append(text[start:place])
            start = place + 1
    return parts


def cycle_set(entry: Entry, first: int, cycles: int) -> frozenset[int]:
    """Read a list of cycles and ranges, both ends included, that count from `first`."""
    chosen: set[int] = set()
    for item in entry.items() if isinstance(entry.value, list) else [entry]:
        found = re.fullmatch(r" *([0-9]{1,9})(?: *- *([0-9]{1,9}))? *", str(item.value))
        low, high = sorted((int(found[1]), int(found[2] or found[1]))) if found else (-1, -1)
        if not first <= low <= high < first + cycles:
            last = first + cycles - 1
            raise item.mismatch(f'cycles of the run, one by one or as in "{first}-{last}"')
        chosen.update(range(low - first, high - first + 1))
    return frozenset(chosen)


def spans(cycles: Iterable[int]) -> str:
    """Write cycles as in "0-3, 7"."""
    groups = groupby(enumerate(sorted(cycles)), lambda pair: pair[1] - pair[0])
    runs = ([cycle for _, cycle in group] for _, group in groups)
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
