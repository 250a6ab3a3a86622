"""Set-up files: our TOML, and PROLEAD's JSON."""

from __future__ import annotations

from pathlib import Path

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup.files.document import Document
from sharesmith._masked_rtl.setup.files.prolead import read_prolead
from sharesmith._masked_rtl.setup.files.toml_setup import read_toml
from sharesmith._masked_rtl.setup.run import RunSetup


def read_setup(path: Path, netlist: Netlist) -> RunSetup:
    """Read a set-up in either format, and hold it to the netlist's ports."""
    document = Document(path)
    return (read_prolead if document.is_json else read_toml)(document.root, netlist)
