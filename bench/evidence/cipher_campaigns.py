"""Every built-in cipher at 3 and 4 shares, on sim-rtl and sim-m4: no first-order leak in 1,000,000
simulated traces of its first two rounds (100,000 above 100 kGE), and with masks off a leak in the
nonlinear layers within 2,000. An AEAD varies its key, since its message arrives only after the
whole initialisation. The others vary every secret.

Give names to run only those. No traces are kept.
"""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

from cache import cached
from catalogue_campaigns import verdict
from cipher_designs import design_of, netlist_of

from sharesmith._base.errors import require_choice
from sharesmith._base.progress import silent
from sharesmith._masked_rtl.netlist.area import measure_netlist, nand_area
from sharesmith._masked_rtl.netlist.libraries.liberty import GE_LIBRARY
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.ciphers import built_in
from sharesmith._traces.campaign.choices import choose_experiment
from sharesmith._traces.campaign.experiment import ExperimentOptions
from sharesmith._traces.campaign.fixed_vs_random import Campaign
from sharesmith._traces.targets import TargetOptions, open_target

TRACES, TRACES_IF_LARGE, CONTROL_TRACES = 1_000_000, 100_000, 2000
LARGE_GE = 100_000
# Two rounds are the fewest in which one round's shares meet the next one's.
ROUNDS = 2
SEED = 1
TARGETS = ("sim-rtl", "sim-m4")


def area_of(design: CipherDesign) -> float:
    return measure_netlist(netlist_of(design)).area / nand_area(GE_LIBRARY)


def run(design: CipherDesign, name: str, traces: int) -> dict[str, Any]:
    vary = "key" if design.cipher.family == "aead" else "all"
    options = ExperimentOptions(rounds=ROUNDS, vary=vary)
    experiment = choose_experiment(design, options, on_core=True)
    with open_target(experiment, name, TargetOptions(), silent) as target:
        masked = verdict(target, Campaign(0, True, SEED), traces, range(target.samples))
        control = verdict(target, Campaign(0, False, SEED), CONTROL_TRACES, target.nonlinear_window)
        return {
            "samples": target.samples,
            "masked_t": masked.max_abs_t,
            "threshold": masked.threshold,
            "control_t": control.max_abs_t,
            "peak": target.describe_sample(masked.at_sample),
            "passed": masked.leaks is False and control.leaks is True,
        }


def report(design: CipherDesign) -> bool:
    hashes, passed = design.manifest["sha256"], True
    area = cached("cipher_campaigns", hashes[design.verilog[0].name], partial(area_of, design))
    traces = TRACES_IF_LARGE if area > LARGE_GE else TRACES
    for name, sources in zip(TARGETS, (design.verilog, design.c_cortex_m), strict=True):
        key = [name, [hashes[path.name] for path in sources], traces, CONTROL_TRACES, ROUNDS, SEED]
        result = cached("cipher_campaigns", key, partial(run, design, name, traces))
        passed &= result["passed"]
        cells = [design.name, design.shares, name, f"{traces:,}", f"{result['samples']:,}"]
        cells += [f"{result[figure]:.2f}" for figure in ("masked_t", "threshold", "control_t")]
        cells.append("yes" if result["passed"] else f"NO; the peak is at {result['peak']}")
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return passed


def main() -> int:
    names = sys.argv[1:] or list(built_in())
    for name in names:
        require_choice("A name", name, built_in())
    print(
        "| Cipher | Shares | Target | Traces | Samples | Max abs t | Threshold | Control | Passed |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    passed = True
    for name in names:
        for shares in (3, 4):
            passed &= report(design_of(name, shares))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
