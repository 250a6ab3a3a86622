"""`cost`: what a design takes in hardware and on a Cortex-M4."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sharesmith._base.files import PathLike
from sharesmith._commands.result import Result
from sharesmith._masked_c.measure import measure_code
from sharesmith._masked_rtl.area import measure_netlist, nand_area
from sharesmith._masked_rtl.liberty import GE_LIBRARY
from sharesmith._masked_rtl.yosys import synthesize
from sharesmith._share_gen.design import load_design


@dataclass(frozen=True, repr=False)
class CostResult(Result):
    """A figure is None where the design has no Verilog, or no C.

    `area` is in the library's own unit, and `area_ge` in its smallest two-input NANDs. `cycles`
    runs from the input to the caller's output registers. `instructions` is for one call, which
    computes 32 S-boxes.
    """

    top: str
    stages: int
    cycles: int
    random_bits: int
    liberty: str
    area_ge: float | None = None
    area: float | None = None
    cells: int | None = None
    flip_flops: int | None = None
    clock_gates: int | None = None
    depth: int | None = None
    code_bytes: int | None = None
    instructions: int | None = None

    def rows(self) -> list[tuple[str, str]]:
        """Return each figure with its label."""
        rows = []
        if self.area is not None:
            own_unit = "" if self.area == self.area_ge else f" ({self.area:,} library units)"
            rows += [
                ("Area", f"{self.area_ge:,} GE on {self.liberty}{own_unit}"),
                ("Cells", f"{self.cells:,} gates and {self.flip_flops} flip-flops"),
                ("Logic depth", f"{self.depth} gates"),
            ]
        rows += [
            ("Stages", f"{self.stages}, one cycle each, pipelined"),
            ("Fresh bits", f"{self.random_bits} for each S-box"),
        ]
        if self.instructions is not None:
            rows += [
                ("Cortex-M4 code", f"{self.code_bytes:,} bytes"),
                ("Cortex-M4 call", f"{self.instructions:,} instructions for 32 S-boxes"),
            ]
        return rows

    def __str__(self) -> str:
        return "\n".join([self.top, *(f"  {label:16}{value}" for label, value in self.rows())])


def cost(design: PathLike, *, liberty: PathLike | None = None) -> CostResult:
    """Map a design with Yosys, build it for a Cortex-M4, and measure both."""
    opened = load_design(design)
    library = GE_LIBRARY if liberty is None else Path(liberty)
    figures: dict[str, Any] = {}
    if opened.verilog:
        unit = nand_area(library)
        mapped = measure_netlist(synthesize(opened.verilog, opened.top, liberty=library))
        figures |= vars(mapped)
        figures |= {"area": round(mapped.area, 1), "area_ge": round(mapped.area / unit, 1)}
    if opened.c or opened.c_cortex_m:
        code = measure_code(opened)
        figures |= {"code_bytes": code.bytes, "instructions": code.instructions}
    stages = opened.latency + 1
    return CostResult(opened.top, stages, stages, opened.random_bits, library.name, **figures)
