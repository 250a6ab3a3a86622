"""Somebody's netlist with its set-up file, which stands in for a design."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup.files import read_setup
from sharesmith._masked_rtl.setup.run import RunSetup
from sharesmith._share_gen.design import Design


@dataclass(frozen=True)
class UserNetlist(Design):
    """It is taken as it is written, and has no C."""

    setup_file: Path
    netlist: Netlist = field(compare=False, repr=False)
    run: RunSetup = field(compare=False, repr=False)

    @classmethod
    def of(cls, files: list[Path], netlist: Netlist, setup_file: Path) -> Self:
        run, top = read_setup(setup_file, netlist), netlist.top
        shares = max(map(len, run.sharings), default=1)
        return cls(
            files[0].parent, top, top, shares, tuple(files), (), (), setup_file, netlist, run
        )

    @property
    def source_files(self) -> tuple[Path, ...]:
        return (*self.verilog, self.setup_file)
