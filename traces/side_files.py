"""The files that go with a trace file: its labels, and data such as plaintexts."""

from __future__ import annotations

from pathlib import Path

from sharesmith._traces.formats.npy import file_rows
from sharesmith._traces.rows import Rows


def read_label_file(path: Path) -> Rows:
    return file_rows(path)


def read_data_file(path: Path) -> Rows:
    return file_rows(path)
