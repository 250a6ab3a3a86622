"""The tests that are marked `long` pass, the manual's long examples among them."""

from __future__ import annotations

import sys
from functools import partial

import pytest
from cache import ROOT, cached

from sharesmith._base.cache import digest


def run_tests(arguments: list[str]) -> None:
    """A failure is not cached, so that each run shows its cause."""
    if pytest.main(["-q", "-p", "no:cacheprovider", *arguments]):
        sys.exit(1)


def inputs_digest() -> str:
    """Hash what the tests read without importing it, and the test files, so a new one is run."""
    read = [ROOT / "README.md", *(ROOT / "docs").rglob("*"), *ROOT.glob("tests/support/answers/*")]
    read += ROOT.glob("tests/**/test_*.py")
    return digest(path.read_bytes() for path in sorted(read) if path.is_file())


def main() -> int:
    cached("long_tests", inputs_digest(), partial(run_tests, ["-m", "long", str(ROOT / "tests")]))
    print("Every long test passes.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
