"""Every catalogue S-box on sim-m4, at 3 and 4 shares: no first-order leak in 1,000,000 simulated
traces, and with masks off a leak in the nonlinear layer within 1,000, for every fixed input.

Give names to run only those.
"""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

from cache import cached
from catalogue_elf import designs

from sharesmith._traces.campaign.fixed_vs_random import Campaign, Target, capture_span, plan_blocks
from sharesmith._traces.campaign.sbox_experiment import SboxExperiment
from sharesmith._traces.simulators.code import CodeSimulator
from sharesmith._tvla.assessment import Assessor, OrderVerdict

MASKED_TRACES, CONTROL_TRACES = 1_000_000, 1000
SEED = 1


def verdict(target: Target, campaign: Campaign, traces: int, window: range) -> OrderVerdict:
    assessor = Assessor(order=1)
    for span in plan_blocks(target, 0, traces):
        batch = capture_span(target, campaign, span)
        assessor.update(batch.traces[:, window.start : window.stop], batch.labels)
    return assessor.result().orders[0]


def run(target: CodeSimulator, inputs: int) -> dict[str, Any]:
    masked = verdict(target, Campaign(0, True, SEED), MASKED_TRACES, range(target.samples))
    controls = [
        verdict(target, Campaign(fixed, False, SEED), CONTROL_TRACES, target.nonlinear_window)
        for fixed in range(inputs)
    ]
    return {
        "masked_t": masked.max_abs_t,
        "threshold": masked.threshold,
        "control_t": min(control.max_abs_t for control in controls),
        "passed": masked.leaks is False and all(control.leaks for control in controls),
    }


def main() -> int:
    print("| S-box | Shares | Samples | Masked, max abs t | Threshold | Weakest control | Passed |")
    print("|---|---|---|---|---|---|---|")
    passed = True
    for design in designs():
        target = CodeSimulator(SboxExperiment(design), core="m4")
        key = [design.manifest["sha256"], dict(target.settings)]
        result = cached("catalogue_campaigns", key, partial(run, target, len(design.table)))
        passed &= result["passed"]
        figures = " | ".join(
            f"{result[name]:.2f}" for name in ("masked_t", "threshold", "control_t")
        )
        word = "yes" if result["passed"] else "NO"
        print(
            f"| {design.name} | {design.shares} | {target.samples} | {figures} | {word} |",
            flush=True,
        )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
