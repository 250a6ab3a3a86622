"""Designs that several test files use, each generated once for each process."""

import tempfile
from functools import cache
from pathlib import Path

import sharesmith
from sharesmith._share_gen.design import load_design

_FOLDER = tempfile.TemporaryDirectory(prefix="sharesmith-designs-")


@cache
def catalogue_design(name, shares, optimize="random"):
    """A built-in design. Do not edit its files."""
    folder = Path(_FOLDER.name, f"{name}-{shares}-{optimize}")
    return load_design(sharesmith.gen(name, shares=shares, optimize=optimize, output=folder))
