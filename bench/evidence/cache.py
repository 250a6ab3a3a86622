"""Lets a long campaign resume: each finished item is kept under build/evidence.

A script's key names its inputs only. The code is covered here, for every script alike: an item is
served only while each file of this checkout that was loaded when it ran, the packaged data, the
libraries and the outside tools are as they were.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from sharesmith._base.cache import digest
from sharesmith._base.files import write_atomically

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / "build" / "evidence"
RECEIPTS = "EVIDENCE_RECEIPTS"
"""Names a file that gets a line for each item served from an earlier run, with its CPU seconds."""
PACKAGES = ("sharesmith", "share_gen", "masked_rtl", "masked_c", "verify", "traces", "tvla")
LIBRARIES = (
    "capstone",
    "chipwhisperer",
    "jinja2",
    "numpy",
    "pyelftools",
    "scared",
    "scipy",
    "unicorn",
)
TOOLS = (
    "arm-none-eabi-gcc",
    "c++",
    "cc",
    "ghdl",
    "icepack",
    "iverilog",
    "nextpnr-ice40",
    "sta",
    "verilator",
    "yosys",
)
_STARTED = time.time()


def cached(script: str, key: Any, compute: Callable[[], Any]) -> Any:
    """Return the stored result for a key, or compute and store it. Both are JSON values."""
    path = CACHE / script / f"{digest([json.dumps(key, sort_keys=True), _setting()])[:32]}.json"
    if entry := _current(path):
        if (receipts := os.environ.get(RECEIPTS)) and path.stat().st_mtime < _STARTED:
            with open(receipts, "a", encoding="utf-8") as lines:
                print(path.stem, entry["seconds"], file=lines)
        return entry["result"]
    before = _cpu_seconds()
    result = json.loads(json.dumps(compute()))
    files = _loaded_files()
    # After an edit during the run, nobody knows which version of the file gave the result.
    if all(file.exists() and file.stat().st_mtime < _STARTED for file in files):
        names = sorted(str(file.relative_to(ROOT)) for file in files)
        entry = {"key": key, "result": result, "seconds": _cpu_seconds() - before}
        write_atomically(path, json.dumps(entry | {"files": names, "code": _code(names)}))
    return result


def _current(path: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, KeyError):
        entry: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        if entry["code"] == _code(entry["files"]):
            return entry
    return None


def _loaded_files() -> set[Path]:
    """The script, its helpers, the product's modules and the compiled crate."""
    # vars(), since a lazy module would import more when asked for an attribute.
    names = [vars(m).get("__file__") for m in list(sys.modules.values()) if hasattr(m, "__dict__")]
    files = (_in_checkout(name) for name in names if isinstance(name, str))
    return {file for file in files if file}


@cache
def _in_checkout(name: str) -> Path | None:
    file = Path(name).resolve()
    ours = file.is_relative_to(ROOT) and "site-packages" not in file.relative_to(ROOT).parts
    return file if ours else None


def _code(names: list[str]) -> str:
    return digest(map(_file_digest, names))


@cache
def _file_digest(name: str) -> str:
    return digest([name, (ROOT / name).read_bytes()])


@cache
def _setting() -> str:
    """All that is not imported from the checkout: data, libraries and tools."""
    found = (file for package in PACKAGES for file in (ROOT / package).glob("**/data/**/*"))
    parts = [_code(sorted(str(file.relative_to(ROOT)) for file in found if file.is_file()))]
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            parts.append(f"{library} {metadata.version(library)}")
    for program in filter(None, map(shutil.which, TOOLS)):
        status = os.stat(program)
        parts.append(f"{program} {status.st_size} {status.st_mtime_ns}")
    return digest([*parts, sys.version, os.environ.get("SHARESMITH_SIMD", "")])


def _cpu_seconds() -> float:
    return sum(os.times()[:4])
