"""Reading text as people save it, and writing files that are whole or absent."""

from __future__ import annotations

import io
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import webencodings

from sharesmith._base.errors import InputError

PathLike = str | os.PathLike[str]


def decoded(name: object, chunks: Iterable[bytes]) -> Iterator[str]:
    """Yield the text of a file's bytes, with every line end made LF.

    It is UTF-8, or UTF-16 after a byte order mark. A byte that is neither becomes U+FFFD.
    """
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    texts, _ = webencodings.iter_decode(chunks, "utf-8")
    for text in texts:
        if "\0" in text:
            raise InputError(f"{name} is not a text file. Save it as plain UTF-8 text.")
        yield line_ends.decode(text)
    yield line_ends.decode("", final=True)


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(raw) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes.")
    return "".join(decoded(path, [raw]))


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a path to make a file or folder at; it becomes `path` only if the block succeeds."""
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {path}: {cause}. Choose another place.") from None
    finally:
        if os.path.isdir(draft):
            shutil.rmtree(draft, ignore_errors=True)
        elif os.path.lexists(draft):
            draft.unlink()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a whole file, or leave what was there."""
    with atomic_path(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
