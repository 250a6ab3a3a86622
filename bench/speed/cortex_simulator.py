"""Instructions a second: sim-m4 with its inputs, noise and store, against Unicorn with a hook.

Unicorn's Python hook only counts. A leakage simulator would also read registers in it.
"""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import numpy as np
import unicorn

import sharesmith
from sharesmith._masked_c.build import build_elf
from sharesmith._masked_c.elf import Image
from sharesmith._masked_c.emulate import Emulator
from sharesmith._masked_c.signature import Signature
from sharesmith._share_gen.design import Design, load_design
from sharesmith._traces.campaign import Campaign, capture_span, draw_stimuli, plan_blocks
from sharesmith._traces.sim_cortex import CortexSimulator
from sharesmith._traces.store import StoreWriter

DESIGNS = (("gift", 3), ("gift", 4), ("aes", 3))
OUR_INSTRUCTIONS, UNICORN_INSTRUCTIONS = 200_000_000, 1_000_000
CAMPAIGN = Campaign(fixed=0, masks=True, seed=0)


def our_rate(target: CortexSimulator, store: Path) -> float:
    traces = OUR_INSTRUCTIONS // target.samples
    start = time.process_time()
    with StoreWriter.create(
        store, origin=target.origin, samples=target.samples, dtype=np.int16, settings={}
    ) as writer:
        for span in plan_blocks(target, 0, traces):
            writer.append(capture_span(target, CAMPAIGN, span))
    return traces * target.samples / (time.process_time() - start)


def unicorn_rate(design: Design, calls: int) -> float:
    emulator = Emulator(Image(build_elf(design, design.directory)), Signature.of(design))
    executed = 0

    def count(machine: object, address: int, size: int, data: object) -> None:
        nonlocal executed
        executed += 1

    emulator.machine.hook_add(unicorn.UC_HOOK_CODE, count)
    stimuli = draw_stimuli(
        CAMPAIGN,
        0,
        calls,
        shares=design.shares,
        bits=design.bits_in,
        random_bits=design.random_bits,
    )
    emulator.call(stimuli.shares[0], stimuli.fresh[0])  # translates the code
    executed, start = 0, time.process_time()
    for x, rnd in zip(stimuli.shares, stimuli.fresh, strict=True):
        emulator.call(x, rnd)
    return executed / (time.process_time() - start)


def main() -> None:
    print("| Design | Instructions a call | sim-m4, M/s of CPU | Unicorn, M/s of CPU | Ratio |")
    print("|---|---|---|---|---|")
    for name, shares in DESIGNS:
        with tempfile.TemporaryDirectory() as folder:
            design = load_design(sharesmith.gen(name, shares=shares, output=Path(folder, name)))
            target = CortexSimulator(design)
            ours = our_rate(target, Path(folder, "traces"))
            theirs = unicorn_rate(design, UNICORN_INSTRUCTIONS // target.samples)
        print(
            f"| {name}, {shares} shares | {target.samples:,} | {ours / 1e6:.0f} "
            f"| {theirs / 1e6:.2f} | {ours / theirs:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
