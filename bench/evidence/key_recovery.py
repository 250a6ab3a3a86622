"""The correlation attack must recover the key with masks off, and fail to with masks on.

By default, on an S-box of each width.

Usage: key_recovery.py [--target sim-rtl|sim-m4] [NAME ...]
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from cache import cached

import sharesmith
from sharesmith._traces.campaign.fixed_vs_random import RANDOM
from sharesmith._traces.sets.trace_set import open_traces
from sharesmith._tvla.cpa import Attack, attack

TRACES, KEY = 40_000, 5
NAMES = ("pyjamask3", "present", "ascon", "des1", "aes")


def attack_design(design: Path, target: str, masks: str) -> Attack:
    store = design / f"{target}-{masks}"
    sharesmith.capture(design, target=target, n=TRACES, output=store, masks=masks, key=KEY)
    with open_traces(store) as traces:
        random = traces.labels == RANDOM
        values = np.vstack([batch.traces[batch.labels == RANDOM] for batch in traces.batches()])
        plaintexts = traces.data("plaintext", 0, TRACES).reshape(TRACES, -1)[random, 0]
        return attack(values, plaintexts, traces.settings["table"], KEY)


def attack_both(design: Path, target: str) -> tuple[bool, float, float, float]:
    off, on = (attack_design(design, target, masks) for masks in ("off", "on"))
    passed = off.recovered and not on.recovered
    return passed, max(off.correlations), max(on.correlations), on.threshold


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--target", action="append")
    arguments = parser.parse_args()
    print("| S-box | shares | target | best correlation, masks off | masks on | threshold | |")
    print("|---|---|---|---|---|---|---|")
    failures = 0
    for name in arguments.names:
        for shares in (3, 4):
            with tempfile.TemporaryDirectory() as folder:
                design = sharesmith.gen(name, shares=shares, output=Path(folder, "design"))
                for target in arguments.target or ("sim-rtl", "sim-m4"):
                    run = partial(attack_both, Path(design), target)
                    passed, *figures = cached("key_recovery", [design.sha256, target], run)
                    failures += not passed
                    cells = " | ".join(f"{figure:.3f}" for figure in figures)
                    verdict = "ok" if passed else "FAILED"
                    print(f"| {name} | {shares} | {target} | {cells} | {verdict} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
