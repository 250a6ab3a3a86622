"""The verifier against SILVER, on one core each.

python bench/speed/probing.py [--recorded]

Our time is CPU time in process, from before the file is read. SILVER is run if $SILVER is set
(up to six minutes); otherwise, or with --recorded, its times are those of expected.csv.
"""

from __future__ import annotations

import argparse
import csv
import os
import sys
import time
from pathlib import Path

from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.exact.prover import Prover
from sharesmith._verify.interop.nl import read_nl
from sharesmith._verify.interop.silver import QUESTIONS, UNIFORM, Question, find_silver, run_silver

NETLISTS = Path(__file__).resolve().parents[3] / "shared" / "netlists"
TIME_OUT = 120
ONE_CORE = Limits(threads=1, timeout=TIME_OUT)
REPEATS = 3
GLITCHES: Question = ("probing", "glitch")
LARGE = ("aes_sbox_dom1", "skinny_sbox8_TI1")
# The circuit, the question (None for the whole table), and the least ratio that is good enough.
CASES: list[tuple[str, Question | None, int]] = [
    *((name, None, 100) for name in ("dom3", "para3", "paraSNI3")),
    *((name, GLITCHES, 100) for name in LARGE),
    *((name, UNIFORM, 1) for name in LARGE),
]
TITLES = {None: "whole table", GLITCHES: "probing with glitches", UNIFORM: "uniformity"}


def our_seconds(file: Path, question: Question | None, row: dict[str, str]) -> float:
    started = time.process_time()
    circuit = read_nl(file)
    if question is None:
        outcomes = Prover(circuit, Budget(ONE_CORE)).table()
    else:
        outcomes = {question: Prover(circuit, Budget(ONE_CORE)).decide(question[0], "glitch", 1)}
    seconds = time.process_time() - started
    for (notion, model), outcome in outcomes.items():
        if model is None:
            agrees = outcome.holds == (row["uniform"] == "yes")
        else:
            column = f"{notion}_{'robust' if model == 'glitch' else model}"
            agrees = outcome.holds is not None and str(outcome.highest_order) == row[column]
        if not agrees:
            sys.exit(f"{file.name}: {notion} ({model}) differs from expected.csv: {outcome}")
    return seconds


def silver_seconds(file: Path, question: Question | None) -> float:
    """SILVER's CPU time, which is also what its time-out counts."""
    limited = f'ulimit -c 0; ulimit -S -t {TIME_OUT}; exec "$@"'
    before = sum(os.times()[2:4])
    wanted = [question] if question else QUESTIONS
    command = ["sh", "-c", limited, "sh", find_silver()]
    found = run_silver(command, read_nl(file), wanted, Limits(threads=1))
    return sum(os.times()[2:4]) - before if found.keys() >= set(wanted) else TIME_OUT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recorded", action="store_true", help="do not run $SILVER")
    live = not parser.parse_args().recorded and bool(os.environ.get("SILVER"))
    if not NETLISTS.is_dir():
        print(f"Skipped: needs SILVER's test netlists and expected.csv in {NETLISTS}.")
        return 0
    with open(NETLISTS / "expected.csv", newline="", encoding="utf-8") as table:
        rows = {row["file"]: row for row in csv.DictReader(table)}
    source = "run now" if live else "recorded in expected.csv, on another machine"
    print(f"| Circuit | Question | Ours, s | SILVER, s ({source}) | Ratio |\n|---|---|---|---|---|")
    misses, timed_out = 0, set()
    for name, question, target in CASES:
        file = NETLISTS / f"{name}.nl"
        row = rows[file.name]
        ours = min(our_seconds(file, question, row) for _ in range(REPEATS))
        if live:
            # Uniformity is SILVER's last verdict, so an earlier time-out settles it.
            theirs = TIME_OUT if name in timed_out else silver_seconds(file, question)
        else:
            column = "silver_probing_robust_s" if question == GLITCHES else "silver_total_s"
            theirs = float(row[column] or TIME_OUT)
        if theirs == TIME_OUT:
            timed_out.add(name)
        shown = f"{TIME_OUT} (time-out)" if name in timed_out else f"{theirs:.1f}"
        print(
            f"| {name} | {TITLES[question]} | {ours:.4f} | {shown} | {theirs / ours:,.0f} |",
            flush=True,
        )
        misses += theirs < target * ours
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
