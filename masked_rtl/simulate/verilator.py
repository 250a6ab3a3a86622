"""Verilator: lint, and simulation of the Verilog as it is written."""

from __future__ import annotations

import os
import platform
import re
import tempfile
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sharesmith._base.cache import digest, keep, recall
from sharesmith._base.tools import run_tool, usable_cores
from sharesmith._masked_rtl.simulate.bit_parallel import Bits
from sharesmith._share_gen.design import Design

_DRIVER = Path(__file__).parents[1] / "data" / "verilator_driver.cpp"
_BENCH = "sharesmith_bench"
_LIBRARY = ("verilated.o", "verilated_threads.o", "verilated_dpi.o")
# Compiling takes far longer than these short runs do.
_UNOPTIMISED = "OPT_FAST=-O0 OPT_SLOW=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0"
# That optimisation gives wrong results in Verilator 5.006, and users' own Verilog has no guard.
SAFE_FLAGS = ("-fno-const-bit-op-tree", "-DSHARESMITH_MERGE_GATES")


@dataclass(frozen=True)
class Instance:
    """A module with a `clk` port, its input bits by cycle and bit, and its output widths."""

    top: str
    inputs: Mapping[str, Bits]
    outputs: Mapping[str, int]


def lint_warnings(design: Design) -> str:
    """Return what `verilator --lint-only -Wall` has to say: nothing, for clean Verilog."""
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        sources = _stage(design.verilog, Path(folder))
        arguments = ["--lint-only", "-Wall", "--top-module", design.top, *sources]
        done = run_tool("verilator", arguments, cwd=Path(folder), check=False)
    return done.stderr.strip() if done.returncode else ""


def simulate(
    files: Sequence[Path], instances: Sequence[Instance], *, flags: Sequence[str] = SAFE_FLAGS
) -> list[dict[str, Bits]]:
    """Build one model of all the instances, and return their outputs before each clock edge."""
    stimulus = np.concatenate([bits for unit in instances for bits in unit.inputs.values()], axis=1)
    width_in = _bus_width(stimulus.shape[1])
    width_out = _bus_width(sum(sum(unit.outputs.values()) for unit in instances))
    padded = np.pad(stimulus, [(0, 0), (0, width_in - stimulus.shape[1])])
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as name:
        folder = Path(name)
        (folder / f"{_BENCH}.v").write_text(_bench(instances, width_in, width_out))
        (folder / "driver.cpp").write_bytes(_DRIVER.read_bytes())
        np.packbits(padded, axis=1, bitorder="little").tofile(folder / "stimulus.bin")
        run_tool(build_bench(folder, files, flags=flags), [], cwd=folder)
        response = np.fromfile(folder / "response.bin", np.uint8).reshape(len(stimulus), -1)
    bits = np.unpackbits(response, axis=1, bitorder="little")
    outputs: list[dict[str, Bits]] = []
    for unit in instances:
        outputs.append({})
        for port, width in unit.outputs.items():
            outputs[-1][port], bits = bits[:, :width], bits[:, width:]
    return outputs


def build_bench(
    folder: Path, files: Sequence[Path], *, flags: Sequence[str] = SAFE_FLAGS, long: bool = False
) -> str:
    """Build the folder's sharesmith_bench.v and driver.cpp, with `files`, into a program."""
    optimisation = _UNOPTIMISED.replace("FAST=-O0", "FAST=-O1") if long else _UNOPTIMISED
    arguments = ["--cc", "--exe", "-o", "bench", "-Wno-fatal", "--top-module", _BENCH]
    # The compiler is faster on many small functions than on a few huge ones.
    arguments += ["--output-split-cfuncs", "200", "--output-split", "0"]
    sources = [f"{_BENCH}.v", "driver.cpp", *_stage(files, folder)]
    run_tool("verilator", [*arguments, *flags, *sources], cwd=folder)
    objects = folder / "obj_dir"
    # Verilator's own library takes longer to compile than most models do.
    key = _library_key(objects)
    library = recall("verilator", key) or {}
    for name in (name for name in _LIBRARY if name in library):
        (objects / name).write_bytes(b64decode(library[name]))
    make = ["-j", str(usable_cores()), "-f", f"V{_BENCH}.mk", *optimisation.split()]
    run_tool("make", make, cwd=objects)
    if not library:
        built = (path for name in _LIBRARY if (path := objects / name).exists())
        keep("verilator", key, {path.name: b64encode(path.read_bytes()).decode() for path in built})
    return str(objects / "bench")


def _library_key(objects: Path) -> str:
    switches = re.findall(r"^VM_\w+ = .*", (objects / f"V{_BENCH}_classes.mk").read_text(), re.M)
    versions = [run_tool(tool, ["--version"]).stdout for tool in ("verilator", _compiler(objects))]
    return digest([*switches, *versions, platform.machine(), os.environ.get("CXXFLAGS", "")])


def _compiler(objects: Path) -> str:
    """Verilator's makefile names the compiler, and conda's is not the system's `c++`."""
    rule = "compiler: ; $(info $(firstword $(CXX)))"
    arguments = ["-s", "--no-print-directory", "-f", f"V{_BENCH}.mk", "-f", "-", "compiler"]
    return run_tool("make", arguments, cwd=objects, stdin=rule).stdout.partition("\n")[0]


def _stage(files: Sequence[Path], folder: Path) -> list[str]:
    """Reach each source through a plain link: Verilator and make expand spaces and `$`."""
    arguments = []
    for index, file in enumerate(files):
        (folder / f"source{index}").symlink_to(file.parent)
        path = f"source{index}/{file.name}"
        if not file.stem.isidentifier():
            path = f"source{index}.v"
            (folder / path).symlink_to(file)
        arguments += [f"-Isource{index}", path]
    return arguments


def _bus_width(bits: int) -> int:
    """Whole words, and more than two: Verilator then gives the port as an array of words."""
    return 32 * (bits // 32 + 3)


def _bench(instances: Sequence[Instance], width_in: int, width_out: int) -> str:
    lines = [
        f"module {_BENCH} (input wire clk, input wire [{width_in - 1}:0] stimulus,",
        f"  output wire [{width_out - 1}:0] response);",
    ]
    taken = {"stimulus": 0, "response": 0}
    for index, unit in enumerate(instances):
        ports = [("stimulus", port, bits.shape[1]) for port, bits in unit.inputs.items()]
        ports += [("response", port, width) for port, width in unit.outputs.items()]
        connections = [".clk(clk)"]
        for bus, port, width in ports:
            connections.append(f".{port}({bus}[{taken[bus]} +: {width}])")
            taken[bus] += width
        lines.append(f"  {unit.top} unit{index} ({', '.join(connections)});")
    return "\n".join([*lines, "endmodule\n"])
