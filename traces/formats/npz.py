"""NumPy's .npz: a zip archive of named .npy files."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from sharesmith._traces.formats._folders import ZipFolder
from sharesmith._traces.formats._named import named_source
from sharesmith._traces.formats.npy import PickleError
from sharesmith._traces.sets.rows import Rows, fields_of
from sharesmith._traces.sets.source import ReadRequest, Source

SUFFIXES = (".npz",)
NAMED_ARRAYS = True


def read(path: Path, request: ReadRequest) -> Source:
    archive = ZipFolder(path, request.resources)
    arrays: dict[str, Rows] = {}
    pickles = []
    for member in archive.members:
        if member.endswith(".npy"):
            name = member.removesuffix(".npy")
            try:
                arrays |= fields_of(name, archive.array(member))
            except PickleError:
                if name == (request.dataset or "traces"):
                    raise
                pickles.append(f"{path}: {name} is pickled, and is left out.")
    others = [member for member in archive.members if not member.endswith((".npy", "/"))]
    source = named_source(str(path), arrays, request, others)
    return replace(source, warnings=[*pickles, *source.warnings])
