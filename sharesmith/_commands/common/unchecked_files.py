"""The files of a design that a verdict does not cover."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from pathlib import Path

from sharesmith._share_gen.design import Sources


def unchecked_files(design: Sources, checked: Collection[Path]) -> list[str]:
    """Name each file that the manifest knows and no check has read, with what it is."""
    manifest = design.manifest
    hashes, layer = (
        value if isinstance(value := manifest.get(key), dict) else {} for key in ("sha256", "layer")
    )
    in_layer = [str(layer[key]) for key in ("verilog", "c_header") if key in layer]
    paths = [*design.verilog, *design.c, *design.c_cortex_m]
    paths += [design.directory / name for name in (*in_layer, *hashes)]
    found = []
    for path in dict.fromkeys(paths):
        if path in checked or not path.is_file():
            continue
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        is_edited = hashes.get(path.name, digest) != digest
        # As generated, the header only declares the function that was checked.
        if path.name != manifest.get("c_header") or is_edited:
            notes = ["guarded layer"] * (path.name in in_layer) + ["edited since gen"] * is_edited
            found.append(f"{path.name} ({', '.join(notes)})" if notes else path.name)
    return found
