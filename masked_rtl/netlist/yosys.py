"""Verilog or VHDL to a flat gate netlist, through Yosys: synthesised, or as it is written."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError, suggestion
from sharesmith._base.provenance import note_built
from sharesmith._masked_rtl.netlist.cache import keep_netlist, netlist_key, recall_netlist
from sharesmith._masked_rtl.netlist.clocking.limits import require_plain_clocking
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.libraries.liberty import (
    GE_LIBRARY,
    Liberty,
    liberty_names,
)
from sharesmith._masked_rtl.netlist.libraries.mapping_library import mapping_library
from sharesmith._masked_rtl.netlist.messages import DELETE_MESSAGES
from sharesmith._masked_rtl.netlist.yosys_job import YosysJob, checked_top, no_collection

# An instance's own position is dropped, so that each gate keeps only the line that made it.
_FLATTEN = (
    "setattr -mod -unset keep_hierarchy; setattr -unset keep_hierarchy; "
    "setattr -unset src * %C; flatten -wb"
)
# None of these passes folds, merges or removes logic.
_LOWER = f"proc -noopt -norom; {_FLATTEN}; memory_collect; memory_map; pmuxtree; techmap; dffunmap"
# pmuxtree drops the x of a case's default, so a copy keeps its cases whole.
_KEEP_CASES = "design -load cases; techmap t:$pmux %n; write_json cases.json"
# A recent dfflibmap takes latches too, whatever is selected, so those of clock gates hide from it.
_MAP_FLIP_FLOPS = (
    "chtype -map $_DLATCH_N_ $__latch_n; chtype -map $_DLATCH_P_ $__latch_p; "
    "dfflibmap -liberty cells.lib; "
    "chtype -map $__latch_n $_DLATCH_N_; chtype -map $__latch_p $_DLATCH_P_"
)
_SYNTHESIS_WARNINGS = re.compile("conflicting drivers|has no driver|logic loop|tri-state")


def synthesize(
    files: Sequence[Path], top: str, *, liberty: Liberty = None, timeout: float | None = None
) -> Netlist:
    """Map a design to a cell library. Modules marked `keep_hierarchy` are mapped on their own."""
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        job = YosysJob(Path(folder), files, checked_top(top), liberty, timeout)
        job.read_vhdl({}, ())
        top = job.top or top
        library = mapping_library(liberty or GE_LIBRARY)
        how = f"mapped to {liberty_names(liberty or GE_LIBRARY)}"
        script = (
            f"synth -flatten -top {top}; {DELETE_MESSAGES}; {_MAP_FLIP_FLOPS}; "
            f"abc -liberty cells.lib; opt_clean; {_FLATTEN}; write_json netlist.json"
        )
        key = netlist_key(job.texts, library, script)
        with no_collection():
            if key and (kept := recall_netlist(key, job.files)):
                return _noted(kept, how)
        job.stage_library(library)
        try:
            warnings = job.run(script)
            netlist = job.netlist(top)
        except InputError as error:
            # Reading the source as it stands finds the same fault, and knows its line.
            elaborate(files, top, liberty=liberty, timeout=timeout)
            # It has passed, so each cell that nothing defines is a filler or the like.
            warnings = job.run_without_undefined(script, error)
            netlist = job.netlist(top)
        if _SYNTHESIS_WARNINGS.search(warnings):
            elaborate(files, top, liberty=liberty, timeout=timeout)
        require_plain_clocking(netlist)
        if key and not netlist.front_ends:
            keep_netlist(key, netlist, job.files)
        return _noted(netlist, how)


def elaborate(
    files: Sequence[Path],
    top: str | None = None,
    *,
    liberty: Liberty = None,
    timeout: float | None = None,
    include: Sequence[Path] = (),
    define: Mapping[str, str] | None = None,
    edit: Callable[[dict[str, Any]], None] | None = None,
) -> Netlist:
    """Read a design with one gate for each operator or cell, and optimise nothing.

    Without `top`, the design must have just one module that no other one instantiates. `edit` may
    change Yosys's flat module, as JSON, before it is read.
    """
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        job = YosysJob(Path(folder), files, top, liberty, timeout)
        if missing := [folder for folder in include if not os.path.isdir(folder)]:
            raise InputError(f"There is no folder {missing[0]}. Check --include.")
        job.add_folders(include)
        job.define(define or {})
        job.read_vhdl(define or {}, include)
        # Arrays become registers, or a constant index would be a multiplexer over all shares.
        # Assertions are not hardware, and they often unmask.
        job.options += " -mem2reg -noassert -noassume"
        name = job.top = job.top or job.only_top()
        # pmuxtree gives an undefined default a value, which `edit` must see.
        lower = _LOWER.replace("pmuxtree; ", "") if edit else _LOWER
        script = f"hierarchy -top {name}; {lower}; write_json netlist.json"
        if not edit:
            script = script.replace("pmuxtree", "design -save cases; pmuxtree") + f"; {_KEEP_CASES}"
        try:
            job.run(script)
        except InputError as error:
            if f"Module `{name}' not found" not in str(error):
                raise
            known = job.modules()[0]
            raise InputError(
                f"{files[0]}:1: there is no module {name}.{suggestion(name, known)} "
                f"Give --top one of: {', '.join(known)}."
            ) from None
        netlist = job.netlist(name, edit)
        if not edit:
            job.refuse_selected_x(name)
        return _noted(netlist, "as written")


def _noted(netlist: Netlist, how: str) -> Netlist:
    ports = [(port.name, port.direction, port.nets) for port in netlist.ports.values()]
    parts = ports, netlist.cells, netlist.flip_flops
    note_built(f"netlist of {netlist.top}, {how}", lambda: repr(parts).encode())
    return netlist
