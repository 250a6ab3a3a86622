"""Refusing, before the work and not after it, a file that cannot be written."""

from __future__ import annotations

import os
from pathlib import Path

from sharesmith._base.errors import InputError

_PLOT_TYPES = (".png", ".svg", ".pdf")


def checked_plot(path: Path) -> Path:
    if path.suffix.lower() not in _PLOT_TYPES:
        raise InputError(f"The name of the plot must end in {', '.join(_PLOT_TYPES)}, not {path}.")
    return checked_file(path)


def checked_file(path: Path) -> Path:
    folder = next((parent for parent in path.absolute().parents if parent.exists()), path)
    if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}. Choose another place.")
    return path
