"""Has the real SILVER ($SILVER) check the catalogue's 3- to 5-bit designs, on one core.

python bench/evidence/silver_catalogue.py [--write-docs] [--cached-only] [NAME...]

It fails if SILVER denies a property, or crashes. Running out of time is only recorded.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

from cache import cached

import sharesmith
from sharesmith._base.errors import ToolError
from sharesmith._base.files import write_atomically
from sharesmith._share_gen.sbox import catalogue
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.interop.nl import read_nl
from sharesmith._verify.interop.silver import UNIFORM, Question, find_silver, run_silver

CPU_SECONDS = 120
MANUAL = Path(__file__).resolve().parents[2] / "docs" / "results" / "silver.md"
COLUMNS: dict[str, Question] = {
    "Probing, standard": ("probing", "standard"),
    "Probing, glitches": ("probing", "glitch"),
    "Uniform": UNIFORM,
}
PASSED, FAILED, UNFINISHED, NOT_RUN = "pass", "FAIL", "out of time", "not run"
CRASHED = "SILVER failed"


class NotCached(Exception):
    pass


def ask(file: Path, cached_only: bool) -> list[str]:
    if cached_only:
        raise NotCached
    # A limit of CPU time gives the same outcome on a busy machine.
    limited = f'ulimit -c 0; ulimit -S -t {CPU_SECONDS}; exec "$@"'
    command = ["sh", "-c", limited, "sh", find_silver()]
    found = run_silver(command, read_nl(file), COLUMNS.values(), Limits(threads=1))
    return [
        UNFINISHED if question not in found else PASSED if found[question] else FAILED
        for question in COLUMNS.values()
    ]


def verdicts_of(name: str, shares: int, cached_only: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        sharesmith.gen(name, shares=shares, output=folder)
        (file,) = sharesmith.export(folder, to="silver").files
        key = [hashlib.sha256(file.read_bytes()).hexdigest(), CPU_SECONDS]
        try:
            return list(cached("silver_catalogue", key, partial(ask, file, cached_only)))
        except NotCached:
            return [NOT_RUN] * len(COLUMNS)
        except ToolError as error:
            print(error, file=sys.stderr)
            return [CRASHED] * len(COLUMNS)


def summary(results: dict[tuple[str, int], list[str]], names: list[str]) -> str:
    """Group the designs by their outcome."""
    groups: dict[tuple[int, tuple[str, ...]], list[str]] = {}
    for shares in (3, 4):
        for name in names:
            verdicts = results.get((name, shares), [NOT_RUN] * len(COLUMNS))
            groups.setdefault((shares, tuple(verdicts)), []).append(name)
    lines = [f"| Shares | {' | '.join(COLUMNS)} | S-boxes |", "|---" * (len(COLUMNS) + 2) + "|"]
    for (shares, row), members in groups.items():
        lines.append(f"| {shares} | {' | '.join(row)} | {len(members)}: {', '.join(members)} |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--write-docs", action="store_true", help=f"update {MANUAL.name}")
    parser.add_argument("--cached-only", action="store_true", help="start no SILVER")
    options = parser.parse_args()
    if not options.cached_only and not os.environ.get("SILVER"):
        print("Skipped: $SILVER is not set. docs/results/silver.md has the recorded outcome.")
        return 0
    small = [name for name in catalogue.names() if 3 <= catalogue.lookup(name).bits_in <= 5]
    results = {}
    for shares in (3, 4):
        for name in options.names or small:
            results[name, shares] = verdicts_of(name, shares, options.cached_only)
            print(f"{name}, {shares} shares: {results[name, shares]}", file=sys.stderr, flush=True)
    table = summary(results, small)
    print(table)
    if options.write_docs:
        text = MANUAL.read_text(encoding="utf-8")
        write_atomically(MANUAL, re.sub(r"(?m)^\| Shares \|.*\n(\|.*\n)*", table + "\n", text))
    return int(any(FAILED in row or CRASHED in row for row in results.values()))


if __name__ == "__main__":
    sys.exit(main())
