"""`cost`: what a design takes in hardware and on a Cortex-M4."""

from __future__ import annotations

from sharesmith._base.files import PathLike
from sharesmith._commands.common.bars import progress_bars
from sharesmith._commands.cost.hardware import OPERATIONS, CostMethod, Figures, hardware_figures
from sharesmith._commands.cost.result import CostResult
from sharesmith._masked_c.execute.measure import measure_code
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty, liberty_names
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._share_gen.design import Design


def cost(
    design: PathLike,
    *,
    liberty: Liberty = None,
    area_only: bool = False,
    operations: int = OPERATIONS,
    seed: int = 0,
) -> CostResult:
    """Map a design with Yosys, build it for a Cortex-M4, and measure both.

    Without `liberty`, the area is on the generic library, and delay and energy are on the OSU
    0.18 um cells if they are installed. `area_only` leaves those two out. The energy is simulated
    on so many `operations`.
    """
    opened = open_design(design)
    method = CostMethod.of(liberty, area_only, operations, seed)
    software = software_figures(opened)
    with progress_bars() as progress:
        return cost_result(opened, method, software | hardware_figures(opened, method, progress))


def software_figures(design: Design) -> Figures:
    if not design.has_c:
        return {}
    code = measure_code(design)
    return {"code_bytes": code.bytes, "instructions": code.primitive}


def cost_result(design: Design, method: CostMethod, measured: Figures) -> CostResult:
    """Put what was measured beside what the design states."""
    figures: Figures = design.stated_costs | measured | {"notes": tuple(measured.get("notes", ()))}
    return CostResult(design.top, liberty=liberty_names(method.liberty), **figures)
