"""Holds every notion to a brute-force reading of its definition, on random circuits and mutants.

python bench/evidence/random_circuits.py [CASES]

Every second case goes to the default method, and the others to each forced method in turn.
"""

from __future__ import annotations

import argparse
import importlib
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from cache import cached

from sharesmith._verify.exact.outcome import Limits

ROOT = Path(__file__).resolve().parents[2]
BATCH = 500
RAREST_SHARE = 0.05


def check_seeds(start: int) -> dict[str, int]:
    sys.path.append(str(ROOT / "tests"))
    cases = importlib.import_module("support.probing.cases")
    default, *forced = cases.METHODS
    verdicts: Counter[str] = Counter()
    for seed in range(start, start + BATCH):
        method = forced[seed // 2 % len(forced)] if seed % 2 else default
        verdicts += cases.check_case(seed, [method])
    return verdicts


def check_batch(start: int) -> Counter[str]:
    return Counter(cached("random_circuits", start, partial(check_seeds, start)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", type=int, default=100_000)
    starts = range(0, max(1, parser.parse_args().cases), BATCH)
    if not __debug__:
        parser.error("the comparisons are assertions, so run it without -O")
    verdicts: Counter[str] = Counter()
    with ProcessPoolExecutor(Limits().thread_count) as pool:
        for start, found in zip(starts, pool.map(check_batch, starts), strict=True):
            verdicts += found
            if sys.stderr.isatty():
                print(f"{start + BATCH:,} cases", end="\r", file=sys.stderr, flush=True)
    cases = len(starts) * BATCH
    print(
        f"{cases:,} circuits, with no disagreement.\n\n| Question | Holds | Fails |\n|---|---|---|"
    )
    rarest = cases
    for question in dict.fromkeys(key.split(":")[0] for key in verdicts):
        holds, fails = verdicts[f"{question}: True"], verdicts[f"{question}: False"]
        rarest = min(rarest, holds, fails)
        print(f"| {question} | {holds:,} | {fails:,} |")
    if rarest < RAREST_SHARE * cases:
        print(f"A verdict occurs in fewer than {RAREST_SHARE:.0%} of the cases.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
