"""Set-up files: our TOML, and PROLEAD's JSON."""

from __future__ import annotations

from pathlib import Path

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup.files.document import Document
from sharesmith._masked_rtl.setup.files.prolead import read_prolead
from sharesmith._masked_rtl.setup.run import RunSetup


def read_setup(path: Path, netlist: Netlist) -> RunSetup:
    """Read a set-up in either format, and hold it to the netlist's ports."""
    return read_prolead(Document(path).root, netlist)
