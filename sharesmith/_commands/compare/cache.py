"""The figures of a design, kept under a hash of all that they depend on."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from types import ModuleType

from sharesmith import __version__, _masked_c, _masked_rtl, _native
from sharesmith._base.cache import digest, keep, recall
from sharesmith._base.tools import run_tool
from sharesmith._commands.cost.command import software_figures
from sharesmith._commands.cost.hardware import CostMethod, Figures, hardware_figures
from sharesmith._share_gen import cipher
from sharesmith._share_gen.design import Design

_KIND = "costs"


def kept_figures(design: Design, method: CostMethod) -> Figures:
    """Hardware and software are kept apart, since most options change only one of them."""
    libraries = [*method.liberty, *method.timed]
    tools = [_version("yosys", "-V"), _version("sta", "-version"), _code(_masked_rtl)]
    hardware = [repr(method), *tools, _files([*design.verilog, *design.model_files, *libraries])]
    compiler = _version("arm-none-eabi-gcc", "--version")
    software = [compiler, _code(_masked_c), _files([*design.c, *design.c_cortex_m])]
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
def _code(stage: ModuleType) -> str:
    """Hash all that measures with a stage: in a checkout it changes while the version stays."""
    folders = (Path(str(module.__file__)).parent for module in (stage, cipher))
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    paths = [path for path in paths if {"generated", "__pycache__"}.isdisjoint(path.parts[-2:])]
    paths += Path(__file__).parents[1].glob("cost/*.py")
    return _files(sorted([*paths, Path(_native.__file__)]))
