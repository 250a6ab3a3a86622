"""Other people's masked hardware gets its known verdict, from its own unedited files.

$SHARESMITH_OUTSIDE names a folder with the checkouts that docs/results/outside-hardware.md lists.
A case whose checkout is absent is skipped. Give names to run only those cases.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from cache import PACKAGES, ROOT, cached
from outside_cases import LEAKS, PROVED, Case, cases

from sharesmith._base.cache import digest

MAX_SECONDS, MAX_GIGABYTES = 900, 4


def outcome_of(verdict: dict[str, Any]) -> str:
    if verdict["leak_found"]:
        return LEAKS
    return PROVED if verdict["secure"] else "no decision"


def run(case: Case) -> dict[str, Any]:
    """Use a process of its own, so that the peak of memory is this case's."""
    command = [sys.executable, "-m", "sharesmith", "verify", *map(str, case.arguments), "--json"]
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    verdict = json.loads(printed or "{}")
    return {
        "outcome": outcome_of(verdict) if "checks" in verdict else "an error",
        "seconds": time.monotonic() - started,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "gigabytes": usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6),
    }


def key_of(case: Case) -> list[str]:
    """The product runs in a child, where the cache cannot see which of its files are loaded."""
    source = sorted(file for package in PACKAGES for file in (ROOT / package).rglob("*.py"))
    files = [*source, *ROOT.glob("sharesmith/_native*.so"), *case.files]
    return [*map(str, case.arguments), digest(file.read_bytes() for file in files)]


def main() -> int:
    if not (outside := os.environ.get("SHARESMITH_OUTSIDE")):
        print("Skipped: SHARESMITH_OUTSIDE names no folder with other people's checkouts.")
        return 0
    known = {case.name: case for case in cases(Path(outside))}
    failures, absent = 0, []
    print("| Case | Outcome | Seconds | CPU seconds | GB |\n|---|---|---|---|---|")
    for case in map(known.__getitem__, sys.argv[1:] or known):
        if not all(file.exists() for file in case.files):
            absent.append(case.name)
            continue
        found = cached("outside_hardware", key_of(case), partial(run, case))
        faults = [] if found["outcome"] == case.outcome else [f"EXPECTED {case.outcome}"]
        # Other scripts run beside this one, so the time on 2 cores is judged by the CPU time too.
        if min(found["seconds"], found["cpu_seconds"]) > MAX_SECONDS:
            faults.append("TOO SLOW")
        if found["gigabytes"] > MAX_GIGABYTES:
            faults.append("TOO LARGE")
        failures += bool(faults)
        costs = (f"{found[key]:.1f}" for key in ("seconds", "cpu_seconds", "gigabytes"))
        cells = [case.name, ", ".join([found["outcome"], *faults]), *costs]
        print("|", " | ".join(cells), "|", flush=True)
    if absent:
        print(f"Skipped, since their files are not in {outside}: {', '.join(absent)}.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
