"""The tests that are marked `long` pass, the manual's long examples among them."""

from __future__ import annotations

import sys

import pytest
from cache import ROOT, cached

from sharesmith._base.cache import digest


def run_tests() -> str:
    """A failure is not cached, so that each run shows its cause."""
    if pytest.main(["-q", "-p", "no:cacheprovider", "-m", "long", str(ROOT / "tests")]):
        sys.exit(1)
    return "Every long test passes."


def main() -> int:
    read = [ROOT / "README.md", *(ROOT / "docs").rglob("*"), *ROOT.glob("tests/support/answers/*")]
    key = digest(path.read_bytes() for path in sorted(read) if path.is_file())
    print(cached("long_tests", key, run_tests))
    return 0


if __name__ == "__main__":
    sys.exit(main())
