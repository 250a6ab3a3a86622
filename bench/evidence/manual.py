"""The manual's examples run, those marked `long` too."""

from __future__ import annotations

import os
import sys

import pytest
from cache import ROOT, cached

from sharesmith._base.cache import digest

TEST = ROOT / "tests" / "docs" / "test_manual.py"


def run_examples() -> str:
    """A failure is not cached, so that each run shows its cause."""
    os.environ["MANUAL_LONG"] = "1"
    if pytest.main(["-q", "-p", "no:cacheprovider", str(TEST)]):
        sys.exit(1)
    return "Every example that needs no hardware and no set-up runs."


def main() -> int:
    read = [ROOT / "README.md", *(ROOT / "docs").rglob("*"), *ROOT.glob("tests/support/answers/*")]
    key = digest(path.read_bytes() for path in sorted(read) if path.is_file())
    print(cached("manual", key, run_examples))
    return 0


if __name__ == "__main__":
    sys.exit(main())
