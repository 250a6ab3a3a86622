"""Every catalogue S-box on sim-glitch, at 3 and 4 shares: no first-order leak in 1,000,000
simulated traces, and with masks off a leak in the nonlinear layer within 2,000.

Give names to run only those.
"""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

from cache import cached
from catalogue_campaigns import SEED, verdict
from catalogue_elf import designs

from sharesmith._base.progress import silent
from sharesmith._traces.campaign.fixed_vs_random import Campaign, Target
from sharesmith._traces.campaign.sbox_experiment import SboxExperiment
from sharesmith._traces.targets import GLITCH, TargetOptions, open_target

MASKED_TRACES, CONTROL_TRACES = 1_000_000, 2000


def run(target: Target) -> dict[str, Any]:
    masked = verdict(target, Campaign(0, True, SEED), MASKED_TRACES, range(target.samples))
    control = verdict(target, Campaign(0, False, SEED), CONTROL_TRACES, target.nonlinear_window)
    return {
        "figures": [masked.max_abs_t, masked.threshold, control.max_abs_t],
        "passed": masked.leaks is False and control.leaks is True,
    }


def main() -> int:
    print("| S-box | Shares | Samples | Masked, max abs t | Threshold | Control | Passed |")
    print("|---|---|---|---|---|---|---|")
    passed = True
    for design in designs():
        with open_target(SboxExperiment(design), GLITCH, TargetOptions(), silent) as target:
            key = [design.manifest["sha256"], dict(target.settings)]
            result = cached("catalogue_glitches", key, partial(run, target))
        passed &= result["passed"]
        figures = " | ".join(f"{figure:.2f}" for figure in result["figures"])
        word = "yes" if result["passed"] else "NO"
        print(
            f"| {design.name} | {design.shares} | {target.samples} | {figures} | {word} |",
            flush=True,
        )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
