"""A design, wrapped for a board, mapped to LUTs and checked."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.fpga.boards import CW305, FpgaBoard
from sharesmith._masked_rtl.fpga.chip import MappedChip
from sharesmith._masked_rtl.fpga.completeness import check_non_completeness
from sharesmith._masked_rtl.fpga.mapping import Mapped, map_to_luts
from sharesmith._masked_rtl.fpga.protocol import Framing
from sharesmith._masked_rtl.fpga.sources import FpgaSources, collect_sources
from sharesmith._masked_rtl.fpga.wires import BusWires, SerialWires
from sharesmith._masked_rtl.setup.pipeline import Pipeline
from sharesmith._share_gen.design import SboxDesign


@dataclass(frozen=True)
class FpgaBuild:
    """`scratch` holds the sources and the netlist. `check` says what was found of the LUTs."""

    board: FpgaBoard
    framing: Framing
    sources: FpgaSources
    mapped: Mapped
    scratch: Path
    check: str

    @property
    def home(self) -> Path:
        """Where files are left for the user: beside the design, unless that is read-only."""
        parent = self.framing.design.directory
        parent = parent if os.access(parent, os.W_OK) else Path.cwd()
        return parent / "fpga" / f"{self.board.name}-{self.sources.build_id:08x}"


def build_fpga(design: SboxDesign, board: FpgaBoard, scratch: Path) -> FpgaBuild:
    """Raise `completeness.SharesMerged` if a LUT sees all the shares of a value."""
    framing = Framing(design)
    require_room(board, "flip-flops", framing.rows * sum(Pipeline(design).input_widths.values()))
    sources = collect_sources(design, board)
    sources.write(scratch)
    mapped = map_to_luts(sources, board, scratch)
    require_room(board, "LUTs", mapped.luts)
    require_room(board, "flip-flops", len(mapped.netlist.flip_flops))
    check = "not checked: the design has one share, and is unprotected"
    if design.shares > 1:
        chip = MappedChip(mapped.netlist, board, kept_cycles=framing.trigger_cycles)
        wires = (BusWires if board is CW305 else SerialWires)(chip, framing)
        check_non_completeness(mapped.netlist, wires, board.mapping_note)
        check = (
            f"none of the {mapped.luts:,} LUTs sees all the shares of a value, {board.mapping_note}"
        )
    return FpgaBuild(board, framing, sources, mapped, scratch, check)


def require_room(board: FpgaBoard, what: str, needed: int) -> None:
    room = board.flip_flops if what == "flip-flops" else board.logic_cells
    if needed > room:
        raise InputError(
            f"With its harness the design needs at least {needed:,} {what}, but the {board.chip} "
            f"of {board.name} has {room:,}. Use fewer shares or random bits, or a larger board."
        )
