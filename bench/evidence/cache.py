"""Lets a long campaign resume: each finished item is kept under build/evidence."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sharesmith._base.files import write_atomically

CACHE = Path(__file__).resolve().parents[2] / "build" / "evidence"


def cached(script: str, key: Any, compute: Callable[[], Any]) -> Any:
    """Return the stored result for a key, or compute and store it. Both are JSON values."""
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    path = CACHE / script / f"{digest[:32]}.json"
    if not path.exists():
        write_atomically(path, json.dumps({"key": key, "result": compute()}))
    return json.loads(path.read_text())["result"]
