"""Keeps a folder's report from replacing somebody's file, or outliving its design."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._share_gen.design import Design
from sharesmith._share_gen.design_files import fingerprint

REPORT = "report.html"
_SIGNATURE = b'<meta name="generator" content="sharesmith'
_HEAD_BYTES = 512
_SEAL = re.compile(rb'<meta name="sha256" content="(\w*)">')


def sealed(page: str) -> str:
    """Fill in a report's hash of itself, which shows whether somebody has edited it."""
    seal = f'<meta name="sha256" content="{hashlib.sha256(page.encode()).hexdigest()}">'
    return page.replace('<meta name="sha256" content="">', seal, 1)


def check_report_place(path: Path) -> None:
    """Refuse to replace a file that is not a report of ours."""
    if os.path.lexists(path) and not _is_ours(path):
        raise InputError(
            f"{path} is in the way: sharesmith did not write it, or it has been edited since. "
            "Move it, or give -o another folder."
        )


def retire_report(design: Design) -> str:
    """Remove our report on other sources from a new design's folder. Return a note, if any."""
    path = design.directory / REPORT
    if not os.path.lexists(path):
        return ""
    if not _is_ours(path):
        return (
            f"Warning: sharesmith did not write {REPORT} there, or it has been edited since. "
            "It is no verdict on this design."
        )
    if fingerprint(design).encode() in path.read_bytes():
        return ""
    path.unlink()
    return f"Removed {REPORT}, which was the verdict on other sources."


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if _SIGNATURE not in head:
            return False
        seal = _SEAL.search(head)
        if seal is None:
            return True
        page = head[: seal.start(1)] + head[seal.end(1) :] + file.read()
    return hashlib.sha256(page).hexdigest().encode() == seal[1]
