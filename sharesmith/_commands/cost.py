"""`cost`: what a design takes in hardware and on a Cortex-M4."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sharesmith._base.errors import ToolError, require_integer
from sharesmith._base.files import PathLike
from sharesmith._base.progress import Progress
from sharesmith._base.tools import find_tool
from sharesmith._commands.bars import progress_bars
from sharesmith._commands.cost_result import CostResult
from sharesmith._masked_c.measure import measure_code
from sharesmith._masked_rtl.area import measure_netlist, nand_area
from sharesmith._masked_rtl.liberty import GE_LIBRARY
from sharesmith._masked_rtl.physical.buffers import Buffered, add_buffers
from sharesmith._masked_rtl.physical.energy import measure_energy
from sharesmith._masked_rtl.physical.tables import (
    HOW_TO_GET_CELLS,
    Library,
    UnmeasurableError,
    default_liberty,
)
from sharesmith._masked_rtl.physical.timing import critical_delay
from sharesmith._masked_rtl.physical.workload import Workload, sbox_workload
from sharesmith._masked_rtl.sbox_ports import check_ports
from sharesmith._masked_rtl.yosys import synthesize
from sharesmith._share_gen.design import Design, load_design

OPERATIONS = 17
"""An AEAD's workload has so many pairs of lengths."""
MAX_OPERATIONS = 1000

Figures = dict[str, Any]


def cost(
    design: PathLike,
    *,
    liberty: PathLike | None = None,
    area_only: bool = False,
    operations: int = OPERATIONS,
    seed: int = 0,
) -> CostResult:
    """Map a design with Yosys, build it for a Cortex-M4, and measure both.

    Without `liberty`, the area is on the generic library, and delay and energy are on the OSU
    0.18 um cells if they are installed. `area_only` leaves those two out. The energy is simulated
    on so many `operations`.
    """
    operations = require_integer("operations", operations, OPERATIONS, MAX_OPERATIONS)
    seed = require_integer("seed", seed, 0, 2**64 - 1)
    opened = load_design(design)
    given = None if liberty is None else Path(liberty)
    with progress_bars() as progress:
        figures = _sbox_figures(opened)
        if opened.verilog:
            figures |= _area(opened, given or GE_LIBRARY, progress)
        if opened.verilog and not area_only:
            workload = partial(sbox_workload, opened, operations, seed)
            figures |= _delay_and_energy(opened, given or default_liberty(), workload, progress)
    return CostResult(opened.top, liberty=(given or GE_LIBRARY).name, **figures)


def _sbox_figures(design: Design) -> Figures:
    figures: Figures = {"operation": "each S-box", "call": "32 S-boxes"}
    figures |= {"stages": design.latency + 1, "cycles": design.latency + 1}
    if design.c or design.c_cortex_m:
        code = measure_code(design)
        figures |= {"code_bytes": code.bytes, "instructions": code.instructions}
    return figures | {"random_bits": design.random_bits}


def _area(design: Design, liberty: Path, progress: Progress) -> Figures:
    progress(f"Mapping to {liberty.name}", 0, None)
    unit = nand_area(liberty)
    mapped = measure_netlist(synthesize(design.verilog, design.top, liberty=liberty))
    return vars(mapped) | {"area": round(mapped.area, 1), "area_ge": round(mapped.area / unit, 1)}


def _delay_and_energy(
    design: Design, liberty: Path | None, workload: Callable[[], Workload], progress: Progress
) -> Figures:
    """Give the figures that the library and the installed tools allow, and a note for the rest."""
    if liberty is None:
        return {"notes": (f"For delay and energy, {HOW_TO_GET_CELLS}.",)}
    figures: Figures = {"timing_liberty": liberty.name, "notes": ()}
    try:
        library = Library(liberty)
        progress(f"Mapping to {liberty.name}", 0, None)
        netlist = synthesize(design.verilog, design.top, liberty=liberty)
        circuit = add_buffers(netlist, library)
    except UnmeasurableError as error:
        return {"notes": (f"No delay or energy: {error}",)}
    try:
        find_tool("sta")
    except ToolError as error:
        figures["notes"] += (f"No delay: {error}",)
    else:
        progress("Timing", 0, None)
        figures["delay_ns"] = round(critical_delay(circuit), 3)
    try:
        check_ports(netlist, design)
        figures |= _energy(circuit, workload(), progress)
    except UnmeasurableError as error:
        figures["notes"] += (f"No energy: {error}",)
    return figures


def _energy(circuit: Buffered, workload: Workload, progress: Progress) -> Figures:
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
