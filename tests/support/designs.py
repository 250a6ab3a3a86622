"""Designs that several test files use, each generated once for each process."""

import tempfile
from functools import cache
from pathlib import Path

import sharesmith
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._share_gen.design import load_design

_FOLDER = tempfile.TemporaryDirectory(prefix="sharesmith-designs-")


@cache
def catalogue_design(name, shares, optimize="random"):
    """A built-in design. Do not edit its files."""
    folder = Path(_FOLDER.name, f"{name}-{shares}-{optimize}")
    return load_design(sharesmith.gen(name, shares=shares, optimize=optimize, output=folder))


@cache
def cipher_design(name, shares):
    """A built-in cipher's default design. Do not edit its files."""
    folder = Path(_FOLDER.name, f"cipher-{name}-{shares}")
    return open_design(sharesmith.gen(name, shares=shares, output=folder))
