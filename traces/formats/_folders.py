"""A folder or a zip archive, whose files can be read but which cannot be left.

Its files have relative names, with forward slashes.
"""

from __future__ import annotations

import posixpath
import shutil
import tempfile
import zipfile
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.formats.npy import file_rows, npy_rows
from sharesmith._traces.sets.rows import FileRows, Rows
from sharesmith._traces.sets.source import reading

MAX_DEFLATE_RATIO = 1032


@dataclass
class DiskFolder:
    root: Path

    def has(self, name: str) -> bool:
        return self._path(name).is_file()

    def head(self, name: str, size: int) -> bytes:
        with self._path(name).open("rb") as file:
            return file.read(size)

    def array(self, name: str) -> Rows:
        return file_rows(self._path(name))

    def beside(self, name: str) -> list[str]:
        """Return the files in the same folder as `name`."""
        files = sorted(self._path(name).parent.iterdir())
        return [posixpath.join(posixpath.dirname(name), file.name) for file in files]

    def identity(self, name: str) -> object:
        """Return what two names of the same file have in common."""
        return self._path(name).resolve()

    def _path(self, name: str) -> Path:
        path = self.root / name
        if not path.resolve().is_relative_to(self.root.resolve()):
            raise InputError(
                f"{path} leads outside the project's folder. Put the project beside its data."
            )
        return path


class ZipFolder:
    """Members are streamed from the archive. None is ever unpacked under its own name."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path, self._resources = path, resources
        self._archive = resources.enter_context(zipfile.ZipFile(path))
        self.members = {
            member.filename.replace("\\", "/"): member
            for member in self._archive.infolist()
            if not member.filename.startswith("__MACOSX/")
        }

    def has(self, name: str) -> bool:
        return name in self.members

    def head(self, name: str, size: int) -> bytes:
        with self._open(name) as file:
            return file.read(size)

    def array(self, name: str) -> Rows:
        member = _Member(self._open(name), self._resources)
        size = self.members[name].file_size
        return _MemberRows(npy_rows(f"{self.path}/{name}", member.open, size), member)

    def beside(self, name: str) -> list[str]:
        return [f for f in self.members if posixpath.dirname(f) == posixpath.dirname(name)]

    def identity(self, name: str) -> object:
        return name

    def _open(self, name: str) -> IO[bytes]:
        member = self.members[name]
        ratio = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: MAX_DEFLATE_RATIO}
        if member.flag_bits & 1 or member.compress_type not in ratio:
            raise InputError(f"{self.path} is encrypted or not deflated. Unpack it first.")
        packed = min(member.compress_size, self.path.stat().st_size)
        if member.file_size > packed * ratio[member.compress_type]:
            raise InputError(
                f"{self.path} is damaged: it claims {member.file_size:,} bytes for {name}, "
                "more than it can hold. Copy it again."
            )
        return self._archive.open(member)


Folder = DiskFolder | ZipFolder


class _Member:
    """An open member, which keeps its place between reads: going back means inflating again."""

    def __init__(self, file: IO[bytes], resources: ExitStack) -> None:
        self._file, self._resources = resources.enter_context(file), resources
        self._is_unpacked = False

    def open(self) -> nullcontext[IO[bytes]]:
        return nullcontext(self._file)

    def verify(self) -> None:
        """Read to the end, where the archive compares its checksum."""
        while not self._is_unpacked and self._file.read(1 << 20):
            pass

    def unpack(self) -> None:
        """Move to a temporary file, in which seeks are cheap."""
        if not self._is_unpacked:
            copy = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._file.seek(0)
            shutil.copyfileobj(self._file, copy)
            self._file, self._is_unpacked = copy, True


class _MemberRows(Rows):
    seeks_cheaply = False

    def __init__(self, rows: FileRows, member: _Member) -> None:
        self._rows, self._member = rows, member
        self.shape, self.dtype = rows.shape, rows.dtype

    def read(self, start: int, stop: int) -> NDArray[Any]:
        with reading(self._rows.name):
            if self._rows.by_column:
                self._member.unpack()
            block = self._rows.read(start, stop)
            if stop == len(self):
                self._member.verify()
        return block

    def transposed(self) -> Rows:
        return _MemberRows(self._rows.transposed(), self._member)

    def first(self, count: int) -> Rows:
        shorter = _MemberRows(self._rows, self._member)
        shorter.shape = (count, *self.shape[1:])
        return shorter
