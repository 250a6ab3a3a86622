"""The figures of a design's Verilog."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError, require_integer
from sharesmith._base.options import require_seed
from sharesmith._base.progress import Progress, silent
from sharesmith._base.tools import missing_tool
from sharesmith._masked_rtl.netlist.area import measure_netlist, nand_area
from sharesmith._masked_rtl.netlist.libraries.liberty import (
    GE_LIBRARY,
    Liberty,
    liberty_files,
    liberty_names,
    read_liberty,
)
from sharesmith._masked_rtl.netlist.primitives.families import primitives_in
from sharesmith._masked_rtl.netlist.yosys import synthesize
from sharesmith._masked_rtl.physical import tables
from sharesmith._masked_rtl.physical.buffers import Buffered, add_buffers
from sharesmith._masked_rtl.physical.energy import measure_energy
from sharesmith._masked_rtl.physical.timing import critical_delay
from sharesmith._masked_rtl.physical.workload import draw_workload
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._masked_rtl.setup.record import NetlistSetup
from sharesmith._share_gen.design import Design

OPERATIONS = 17
"""An AEAD's workload has so many pairs of lengths."""
MAX_OPERATIONS = 340

Figures = dict[str, Any]


@dataclass(frozen=True)
class CostMethod:
    """How to measure. `timed` has the library for delay and energy, if there is one."""

    liberty: tuple[Path, ...]
    timed: tuple[Path, ...]
    area_only: bool
    operations: int
    seed: int

    @classmethod
    def of(cls, liberty: Liberty, area_only: bool, operations: int, seed: int) -> CostMethod:
        given = liberty_files(liberty)
        nand_area(given or GE_LIBRARY)
        return cls(
            given or (GE_LIBRARY,),
            given or liberty_files(tables.default_liberty()),
            bool(area_only),
            require_integer("--operations", operations, OPERATIONS, MAX_OPERATIONS),
            require_seed(seed),
        )


def hardware_figures(design: Design, method: CostMethod, progress: Progress = silent) -> Figures:
    """Give what the libraries and the installed tools allow, and `notes` on the rest."""
    if not design.verilog:
        return {}
    progress(f"Mapping to {liberty_names(method.liberty)}", 0, None)
    netlist = synthesize(design.verilog, design.top, liberty=method.liberty)
    if primitives := primitives_in(netlist, read_liberty(method.liberty)):
        raise InputError(
            f"{design.top} has FPGA primitives, such as {primitives[0]}, which have no area in "
            f"{liberty_names(method.liberty)}. Measure the design's RTL instead."
        )
    mapped = measure_netlist(netlist)
    area_ge = mapped.area / nand_area(method.liberty)
    figures: Figures = {**vars(mapped), "area": round(mapped.area, 1), "area_ge": round(area_ge, 1)}
    setup = netlist_setup(design)
    schedule = setup.schedule(netlist, [setup.protocol.standard_request()])
    figures["cycles"], figures["random_bits"] = schedule.duration, schedule.fresh_bits
    figures["random_bits_per_cycle"] = sum(len(netlist.ports[m.port].nets) for m in setup.masks)
    if method.area_only:
        return figures
    if not method.timed:
        return figures | {"notes": [f"For delay and energy, {tables.HOW_TO_GET_CELLS}."]}
    try:
        library = tables.Library(method.timed)
        if method.timed != method.liberty:
            progress(f"Mapping to {liberty_names(method.timed)}", 0, None)
            netlist = synthesize(design.verilog, design.top, liberty=method.timed)
        circuit = add_buffers(netlist, library)
    except tables.UnmeasurableError as error:
        return figures | {"notes": [f"No delay or energy: {error}"]}
    figures |= {"timing_liberty": liberty_names(method.timed), "notes": []}
    if shutil.which("sta"):
        progress("Timing", 0, None)
        figures["delay_ns"] = round(critical_delay(circuit), 3)
    else:
        figures["notes"].append(f"No delay: {missing_tool('sta')}")
    try:
        figures |= _energy(setup, circuit, method, progress)
    except tables.UnmeasurableError as error:
        figures["notes"].append(f"No energy: {error}")
    return figures


def _energy(
    setup: NetlistSetup, circuit: Buffered, method: CostMethod, progress: Progress
) -> Figures:
    workload = draw_workload(setup, circuit.netlist, method.operations, method.seed)
    spent = measure_energy(circuit, workload.runs, progress)
    picojoules = spent.switching + spent.internal + spent.clock
    mean, error = workload.estimate(picojoules)
    return {
        "energy_nj": float(f"{mean / 1e3:.5g}"),
        "energy_error_nj": float(f"{error / 1e3:.2g}"),
        "clock_share": round(float(spent.clock.sum() / (picojoules.sum() or 1)), 3),
        "glitch_share": round(spent.glitch_share, 3),
        "leakage_uw": float(f"{spent.leakage_watts * 1e6:.3g}"),
    }
