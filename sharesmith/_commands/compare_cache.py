"""The figures of a design, kept under a hash of all that they depend on."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

from sharesmith import __version__, _masked_c, _masked_rtl
from sharesmith._base.cache import digest, keep, recall
from sharesmith._base.tools import run_tool
from sharesmith._commands.cost import software_figures
from sharesmith._commands.cost_hardware import Figures, Method, hardware_figures
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.design import Design

_KIND = "costs"
_RTL, _C = Path(_masked_rtl.__file__).parent, Path(_masked_c.__file__).parent


def kept_figures(design: Design | CipherDesign, method: Method) -> Figures:
    """Hardware and software are kept apart, since most options change only one of them."""
    program = [design.program_file] if isinstance(design, CipherDesign) else []
    libraries = [method.liberty, *filter(None, [method.timed])]
    tools = [_version("yosys", "-V"), _version("sta", "-version"), _hardware_code()]
    hardware = [repr(method), *tools, _files([*design.verilog, *program, *libraries])]
    compiler = _version("arm-none-eabi-gcc", "--version")
    software = [compiler, _software_code(), _files([*design.c, *design.c_cortex_m])]
    figures = _kept(hardware, partial(hardware_figures, design, method))
    return figures | _kept(software, partial(software_figures, design))


def _kept(parts: list[str], compute: Callable[[], Figures]) -> Figures:
    key = digest([__version__, *parts])
    figures: Figures | None = recall(_KIND, key)
    if figures is None:
        figures = compute()
        keep(_KIND, key, figures)
    return figures


def _version(tool: str, flag: str) -> str:
    return run_tool(tool, [flag], check=False).stdout if shutil.which(tool) else ""


def _files(paths: Iterable[Path]) -> str:
    return digest(path.read_bytes() for path in paths)


@cache
def _hardware_code() -> str:
    """In a checkout the code changes while the version stays."""
    named = ("yosys.py", "area.py", "core/drive.py")
    own = Path(__file__).with_name("cost_hardware.py")
    return _files([own, *(_RTL / name for name in named), *sorted(_RTL.glob("physical/*.py"))])


@cache
def _software_code() -> str:
    named = ("measure.py", "build.py", "cipher/build.py")
    return _files([Path(__file__).with_name("cost.py"), *(_C / name for name in named)])
