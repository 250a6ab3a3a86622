"""What an auditor files with a verdict: the tools, the hashes, and the command that repeats it."""

from __future__ import annotations

import hashlib
import inspect
import os
import platform
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import sharesmith
from sharesmith._base.options import flag
from sharesmith._base.provenance import Usage
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.netlist.front_ends import slang

_VERSION_FLAGS = {
    "yosys": "-V",
    "ghdl": "--version",
    "verilator": "--version",
    "arm-none-eabi-gcc": "--version",
    "cc": "--version",
    "c++": "--version",
    "sta": "-version",
    "nextpnr-ice40": "--version",
}
PACKAGES = ("numpy", "scipy", "capstone", "pyelftools", "unicorn")
_NAMED_FILE = re.compile(rb'(?:[`#]\s*include\s*|\$readmem[bh]\s*\(\s*)"([^"\0\n]+)"')
_TEXT_SUFFIXES = (".v", ".sv", ".vh", ".svh", ".c", ".h")


@dataclass(frozen=True)
class Tools:
    """`inputs` has the SHA-256 of each file, and `built` that of each netlist and image.

    The hash of an image that sharesmith built is of its memory, since its ELF file names folders.
    """

    versions: dict[str, str]
    inputs: dict[str, str]
    built: dict[str, str]
    command: str


def tools_of(
    usage: Usage, inputs: Mapping[str, str], command: str, packages: Iterable[str] = PACKAGES
) -> Tools:
    versions = {"sharesmith": sharesmith.__version__, "python": platform.python_version()}
    for program in filter(shutil.which, sorted(usage.programs & _VERSION_FLAGS.keys())):
        done = run_tool(program, [_VERSION_FLAGS[program]], check=False)
        versions[program] = (done.stdout + done.stderr).strip().partition("\n")[0]
    packages = [*packages, *usage.programs & {slang.PACKAGE}]
    versions |= {package: version(package) for package in packages}
    return Tools(versions, dict(inputs), dict(usage.built), command)


def hashes_of(files: Iterable[Path], include: Sequence[Path] = ()) -> dict[str, str]:
    """Hash these files, and those that they name in an `include` or a `$readmem`."""
    queue = [(file, file.suffix.lower() in _TEXT_SUFFIXES) for file in files]
    folders = [Path(), *include, *(file.parent for file, is_source in queue if is_source)]
    hashes: dict[str, str] = {}
    for file, is_source in queue:
        if not os.path.isfile(file) or (name := str(file.resolve())) in hashes:
            continue
        with file.open("rb") as stream:
            hashes[name] = hashlib.file_digest(stream, "sha256").hexdigest()
        for named in _NAMED_FILE.findall(file.read_bytes()) if is_source else ():
            places = dict.fromkeys([file.parent, *folders])
            queue += [(folder / os.fsdecode(named), True) for folder in places]
    return hashes


def command_line(
    function: Callable[..., Any], paths: Iterable[Any], options: Mapping[str, Any]
) -> str:
    """Write the call of a public function as a line for a POSIX shell."""
    texts = map(os.fspath, paths)
    words = ["sharesmith", function.__name__, *(re.sub("^-", "./-", text) for text in texts)]
    for name, parameter in inspect.signature(function).parameters.items():
        value = options.get(name, parameter.default)
        if parameter.kind is not parameter.KEYWORD_ONLY or value == parameter.default:
            continue
        if value is True:
            words.append(flag(name))
            continue
        for text in _texts(value):
            words += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    return shlex.join(words)


def _texts(value: Any) -> Iterator[str]:
    """Yield a flag's value for each time that it is given."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            items = item if isinstance(item, list | tuple) else [item]
            joined = ",".join("?" if one is None else _text(one) for one in items)
            yield str(name) if item is None or not items else f"{name}={joined}"
    elif isinstance(value, list | tuple | set | frozenset):
        yield from map(_text, value)
    else:
        yield _text(value)


def _text(value: Any) -> str:
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, bytes | bytearray):
        return value.hex()
    return str(int(value) if isinstance(value, bool) else value)
