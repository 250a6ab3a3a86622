"""The table of an unmasked Verilog module, found by simulating its netlist on every input."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._base.files import read_text
from sharesmith._masked_rtl.netlist.clocking.limits import require_plain_clocking
from sharesmith._masked_rtl.netlist.gates import Netlist, Port
from sharesmith._masked_rtl.netlist.verilog_text import module_names
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._masked_rtl.simulate import bit_parallel
from sharesmith._masked_rtl.simulate.bit_parallel import RANDOM, Drive, NetlistSimulator
from sharesmith._share_gen.sbox.table import MAX_BITS, SBox, make_sbox
from sharesmith._share_gen.sbox.text.reader import MAX_FILE_BYTES

_SECONDS = 60
_MOST_STAGES = 16
_UNDEFINED = "undefined bits"
"""The name of an added input, which no port of a user's has, that drives each x."""
_FILLINGS = 64
_FUNCTION = re.compile(
    r"^[ \t]*function\s[\w\s]*(?P<output>\[[\d\s:]+\])\s*(?P<name>\w+)\s*[;(]\s*"
    r"input\b[\w\s]*(?P<input>\[[\d\s:]+\])\s*\w+\s*[;)]",
    re.MULTILINE,
)
_FLAGS_OF_VERIFY = re.compile(r"\. [^.]*--(?:include|define|liberty)\b.*")


def is_verilog(path: Path) -> bool:
    """Say whether a file defines a module or a function."""
    text = read_text(path, MAX_FILE_BYTES)
    return bool(module_names(text) or _FUNCTION.search(text))


def read_module(path: Path, bits_out: int | None, name: str | None) -> tuple[SBox, str]:
    """Return the S-box, and a few words on how it was read. `name` chooses among several tops."""
    text = read_text(path, MAX_FILE_BYTES)
    if modules := module_names(text):
        netlist = _top(path, name if name in modules else None)
        what, (table, width) = f"module {netlist.top}", _table(netlist)
    else:
        what, (table, width) = _function(path, text)
    try:
        box = make_sbox(path.stem, table, width if bits_out is None else bits_out)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return box, f"the Verilog {what}, evaluated on every input"


def _top(path: Path, fallback: str | None) -> Netlist:
    """Read the one top module. If there is none, as beside a test bench, read the named one."""
    try:
        netlist = _netlist(path, None)
    except InputError:
        if not fallback:
            raise
        return _netlist(path, fallback)
    is_bench = netlist.ports.keys() <= {_UNDEFINED}
    return _netlist(path, fallback) if fallback and is_bench else netlist


def _netlist(path: Path, top: str | None) -> Netlist:
    try:
        netlist = elaborate([path], top, timeout=_SECONDS, edit=_drive_undefined)
        return require_plain_clocking(netlist)
    except InputError as error:
        cause = _FLAGS_OF_VERIFY.sub(". Put all that it needs into the one file.", str(error))
        choice = "" if top or "--top" in cause else " Beside a test bench, give --name MODULE."
        has_others = len(module_names(read_text(path, MAX_FILE_BYTES))) > 1
        raise InputError(cause.replace("--top", "--name") + choice * has_others) from None


def _function(path: Path, text: str) -> tuple[str, tuple[list[int], int]]:
    """Put a module around a function, on the same lines."""
    function, *others = _FUNCTION.finditer(text)
    if others:
        raise InputError(f"{path} has several functions. Add a module that calls the S-box.")
    module = (
        f"module table_(input {function['input']} x_, output {function['output']} y_); "
        f"{text}\nassign y_ = {function['name']}(x_); endmodule"
    )
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        copy = Path(folder, "function.v")
        copy.write_text(module, encoding="utf-8")
        try:
            return f"function {function['name']}", _table(_netlist(copy, "table_"))
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None


def _drive_undefined(module: dict[str, Any]) -> None:
    """Make each x an input bit. Synthesis would choose a value for it, and a table must not."""
    wires = module["netnames"]
    first = 1 + max((n for w in wires.values() for n in w["bits"] if type(n) is int), default=1)
    added: list[int] = []
    pins = [bits for cell in module["cells"].values() for bits in cell["connections"].values()]
    for bits in [*pins, *(port["bits"] for port in module["ports"].values())]:
        for position, bit in enumerate(bits):
            if bit == "x":
                bits[position] = first + len(added)
                added.append(bits[position])
    if added:
        module["ports"][_UNDEFINED] = {"direction": "input", "bits": added}
        wires[_UNDEFINED] = {"bits": added, "attributes": {}, "hide_name": 1}


def _port(netlist: Netlist, direction: str) -> Port:
    others = (netlist.clock, _UNDEFINED)
    ports = [p for p in netlist.ports.values() if p.direction == direction and p.name not in others]
    if not ports:
        raise InputError(
            f"{netlist.source}: {netlist.top} has no {direction}. Give a module with one input "
            "and one output; beside a test bench, choose it with --name MODULE."
        )
    if ports[1:]:
        raise InputError(
            f"{netlist.source}: {netlist.top} has {len(ports)} {direction}s "
            f"({', '.join(port.name for port in ports[:9])}), and nothing says which bits of the "
            "table they are. Add a module around it with one input vector and one output vector, "
            "which connects each bit and ties any control."
        )
    if len(ports[0].nets) > MAX_BITS:
        raise InputError(
            f"{ports[0].source}: {ports[0].name} has {len(ports[0].nets)} bits, and the limit is "
            f"{MAX_BITS}. Give the module of one S-box alone."
        )
    return ports[0]


def _require_pipeline(netlist: Netlist, x: Port, y: Port) -> None:
    """Refuse a module unless every path from input to output has as many registers."""
    ages: list[set[int]] = [set() for _ in range(netlist.nets)]
    for net in x.nets:
        ages[net] = {0}
    # A register that the input never reaches, such as a counter, is a path of its own.
    for flip_flop in netlist.flip_flops:
        ages[flip_flop.q] = {_MOST_STAGES + 1}
    for _ in range(_MOST_STAGES + 1 if netlist.flip_flops else 1):
        for cell in netlist.cells:
            ages[cell.output] = set().union(*(ages[net] for net in cell.inputs))
        found = set().union(*(ages[net] for net in y.nets))
        stored = [{min(age + 1, _MOST_STAGES + 1) for age in ages[f.d]} for f in netlist.flip_flops]
        for flip_flop, later in zip(netlist.flip_flops, stored, strict=True):
            ages[flip_flop.q] = later
    if len(found) > 1 or _MOST_STAGES + 1 in found:
        raise InputError(
            f"{y.source}: {y.name} depends on stored state or on inputs of several cycles, so it "
            f"is no table. Give a module with no clock, or a pipeline of at most {_MOST_STAGES} "
            "stages."
        )


def _table(netlist: Netlist) -> tuple[list[int], int]:
    """Return the entries and their width.

    Each input is held until any pipeline is full, under several random fillings of the x values.
    """
    x, y = _port(netlist, "input"), _port(netlist, "output")
    _require_pipeline(netlist, x, y)
    size, cycles = 1 << len(x.nets), 1 + _MOST_STAGES * bool(netlist.flip_flops)
    inputs = np.repeat(np.arange(size, dtype=np.uint8), _FILLINGS)[:, None]
    bits = np.unpackbits(inputs, axis=1, count=len(x.nets), bitorder="little")
    drives: dict[str, dict[int, Drive]] = {x.name: {0: bit_parallel.slice_runs(bits)}}
    if _UNDEFINED in netlist.ports:
        drives[_UNDEFINED] = {0: RANDOM}
    done = NetlistSimulator(netlist).run(len(bits), cycles, drives, probes={y.name: [cycles - 1]})
    results = bit_parallel.unslice_runs(done.outputs[y.name][cycles - 1], len(bits))
    values = np.packbits(results, axis=1, bitorder="little").reshape(size, _FILLINGS)
    if (open_inputs := np.flatnonzero(np.ptp(values, axis=1))).size:
        raise InputError(
            f"{y.source}: the output is undefined (x) for the input {open_inputs[0]:#x}. "
            "Give every input a value."
        )
    return [int(value) for value in values[:, 0]], len(y.nets)
