"""Set-up files: our TOML, and PROLEAD's JSON."""

from __future__ import annotations

from pathlib import Path

from sharesmith._base.document import Document
from sharesmith._masked_rtl.netlist.clocking.cycles import whole_cycles
from sharesmith._masked_rtl.netlist.clocking.limits import refuse_late_edges, require_public_latches
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup.files.prolead import read_prolead
from sharesmith._masked_rtl.setup.files.toml_setup import read_toml
from sharesmith._masked_rtl.setup.run import RunSetup


def read_setup(path: Path, netlist: Netlist) -> RunSetup:
    """Read a set-up in either format, and hold it to the netlist's ports.

    The run counts whole cycles: simulate it on `whole_cycles(netlist)`, or pass it to `in_steps`.
    """
    document = Document(path)
    if not document.is_json:
        refuse_late_edges(netlist)
    run = (read_prolead if document.is_json else read_toml)(document.root, whole_cycles(netlist))
    given = (item for changed in run.changes for item in changed.items())
    data = (net for net, bit in given if bit.is_fresh or bit.masks or bit.secret is not None)
    require_public_latches(netlist, data)
    return run
