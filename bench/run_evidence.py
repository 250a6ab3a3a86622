"""Runs the scripts of bench/evidence two at a time, longest first, and sums up their verdicts.

Each script's output goes to build/evidence/logs. Finished items are cached, so a run resumes.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from sharesmith._base.errors import suggestion

ROOT = Path(__file__).resolve().parents[1]
SCRIPTS, LOGS = ROOT / "bench" / "evidence", ROOT / "build" / "evidence" / "logs"
# A script that is not named here may be long too, so it starts before these.
LONGEST_FIRST = (
    "silver_catalogue", "aead_energy", "cipher_campaigns", "cipher_vectors", "cipher_proofs",
    "cipher_elf", "affine_classes", "long_tests", "random_circuits", "emulated_boards",
    "catalogue_campaigns", "catalogue_glitches", "fpga", "key_recovery", "install", "catalogue_elf",
    "catalogue_proofs", "arm64", "catalogue_costs", "fuzz_nl",
)  # fmt: skip
PASSED, SKIPPED, UNDECIDED, FAILED = "passed", "skipped", "NO DECISION", "FAILED"


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: str
    cpu_seconds: float
    cached_seconds: float
    log: Path


def scripts_in(folder: Path) -> dict[str, Path]:
    found = [p for p in sorted(folder.glob("*.py")) if "\nif __name__" in p.read_text("utf-8")]
    ranks = {name: rank for rank, name in enumerate(LONGEST_FIRST)}
    return {path.stem: path for path in sorted(found, key=lambda path: ranks.get(path.stem, -1))}


def run_script(script: Path, logs: Path) -> Outcome:
    log = logs / f"{script.stem}.log"
    # Traces that a killed script leaves behind go with this folder.
    with tempfile.TemporaryDirectory(prefix="evidence-") as scratch, log.open("wb") as output:
        receipts = Path(scratch, "receipts")
        receipts.touch()
        settings = {"TMPDIR": scratch, "EVIDENCE_RECEIPTS": str(receipts), "OMP_NUM_THREADS": "1"}
        child = subprocess.Popen(
            [sys.executable, "-u", script],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | settings,
        )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        served = dict(line.split() for line in receipts.read_text().splitlines())
    verdict = {0: PASSED, 2: UNDECIDED}.get(child.returncode, FAILED)
    if verdict == PASSED and re.search(rb"(?m)^Skipped", log.read_bytes()):
        verdict = SKIPPED
    saved = sum(map(float, served.values()))
    return Outcome(script.stem, verdict, usage.ru_utime + usage.ru_stime, saved, log)


def run_all(scripts: list[Path], logs: Path, jobs: int) -> int:
    logs.mkdir(parents=True, exist_ok=True)
    print(f"Running {len(scripts)} script(s), {jobs} at a time. Follow them in {logs}.", flush=True)
    started, pool = time.monotonic(), ThreadPoolExecutor(jobs)
    try:
        futures = [pool.submit(run_script, script, logs) for script in scripts]
        for future in as_completed(futures):
            done = future.result()
            text = done.log.read_text("utf-8", errors="replace")
            print(f"\n## {done.name}: {done.verdict}\n\n{text}", end="", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    outcomes = [future.result() for future in futures]
    print("\n| Script | Verdict | CPU minutes | Saved by the cache |\n|---|---|---|---|")
    for done in outcomes:
        minutes = f"{done.cpu_seconds / 60:.1f} | {done.cached_seconds / 60:.1f}"
        print(f"| {done.name} | {done.verdict} | {minutes} |")
    total = sum(done.cpu_seconds + done.cached_seconds for done in outcomes)
    print(
        f"\nThis run took {(time.monotonic() - started) / 60:.1f} minutes. "
        f"With the cached items, it is {total / 60:.1f} CPU minutes of work."
    )
    verdicts = {done.verdict for done in outcomes}
    return 1 if FAILED in verdicts else 2 if UNDECIDED in verdicts else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these scripts")
    parser.add_argument("--jobs", type=int, default=2, help="scripts at a time (default 2)")
    options, scripts = parser.parse_args(), scripts_in(SCRIPTS)
    for name in set(options.names) - set(scripts):
        parser.error(f"there is no script {name!r}.{suggestion(name, scripts)}")
    chosen = [path for name, path in scripts.items() if name in (options.names or scripts)]
    try:
        return run_all(chosen, LOGS, max(options.jobs, 1))
    except KeyboardInterrupt:
        print("\nInterrupted. The next run goes on from the finished items.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
