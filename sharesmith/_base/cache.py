"""Results kept between runs, as JSON in the user's cache folder. Losing one costs only time."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError
from sharesmith._base.files import write_atomically

VARIABLE = "SHARESMITH_CACHE"
"""Names another folder, or is `off`."""
MAX_BYTES = 512 << 20
"""Of each kind of result. Those that were used longest ago go first."""
_ENTRY = re.compile(r"[0-9a-f]{64}\.json\.z")


def cache_folder() -> Path | None:
    if chosen := os.environ.get(VARIABLE):
        return None if chosen.lower() == "off" else Path(chosen)
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(usual)
    return Path(root) / "sharesmith" if os.path.isabs(root) else None


def digest(parts: Iterable[str | bytes]) -> str:
    """Return a key that changes with any part, and with where one part ends."""
    total = hashlib.sha256()
    for part in parts:
        raw = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        total.update(hashlib.sha256(raw).digest())
    return total.hexdigest()


def recall(kind: str, key: str) -> Any:
    """Return what is kept under a key, or None. A damaged entry fails zlib's checksum."""
    if (folder := cache_folder()) is None:
        return None
    path = folder / kind / f"{key}.json.z"
    try:
        stored_key, value = json.loads(zlib.decompress(path.read_bytes()))
    except (OSError, ValueError, TypeError, zlib.error):
        return None
    with suppress(OSError):
        os.utime(path)
    return value if stored_key == key else None


def keep(kind: str, key: str, value: Any) -> None:
    """Keep a value if the folder can be written. Parallel runs see a whole entry or none."""
    if (folder := cache_folder()) is None:
        return
    packed = zlib.compress(json.dumps([key, value], separators=(",", ":")).encode(), 1)
    with suppress(InputError, OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(folder / kind / f"{key}.json.z", packed)
        _trim(folder / kind)


def _trim(folder: Path) -> None:
    entries = [(path.stat(), path) for path in folder.iterdir() if _ENTRY.fullmatch(path.name)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
