"""NumPy's .npz: a zip archive of named .npy files."""

from __future__ import annotations

from pathlib import Path

from sharesmith._traces.formats._folders import ZipFolder
from sharesmith._traces.formats._named import named_source
from sharesmith._traces.formats.npy import PickleError
from sharesmith._traces.source import ROLES, Request, Source, role_of

SUFFIXES = (".npz",)
NAMED_ARRAYS = True


def read(path: Path, request: Request) -> Source:
    archive = ZipFolder(path, request.resources)
    arrays, pickles = {}, []
    for member in archive.members:
        if member.endswith(".npy"):
            name = member.removesuffix(".npy")
            try:
                arrays[name] = archive.array(member)
            except PickleError:
                if name == (request.dataset or "traces"):
                    raise
                pickles.append(name)
    source = named_source(str(path), arrays, request)
    warnings = [
        f"{path}: {name} is pickled, and is left out." for name in pickles if role_of(name) in ROLES
    ]
    return Source(source.name, source.traces, source.data, warnings=warnings)
