"""Executed Cortex-M4 instructions of one call of a primitive, against the best public masked code.

The public counts are recorded ones, made with the same compiler at -O2; docs/results/cipher-c.md
names their sources. Both sides leave out the key schedule. Each of our files is proved before it
counts.
"""

from __future__ import annotations

import random
import sys
import tempfile
from dataclasses import replace

import sharesmith
from sharesmith._masked_c.build import tested_image
from sharesmith._masked_c.execute.measure import measure_call
from sharesmith._masked_c.lift.lift import lift
from sharesmith._masked_c.setup.cipher import Operation
from sharesmith._masked_c.setup.design import code_setup
from sharesmith._share_gen.cipher.design import CipherDesign, open_design
from sharesmith._verify.budget import Budget
from sharesmith._verify.code.induction import InductionMethod
from sharesmith._verify.code.question import ProbingQuestion
from sharesmith._verify.exact.outcome import Limits

BEST_PUBLIC = {
    "ascon-permutation": {3: 6_051, 4: 10_616},
    "gift-128": {3: 8_044, 4: 15_441},
    "ace-permutation": {3: 19_231, 4: 32_865},
    "pyjamask-128": {3: 5_352, 4: 8_425},
}
LIMIT = 1.5


def row(name: str, shares: int, folder: str) -> bool:
    sharesmith.gen(name, shares=shares, output=folder)
    design = open_design(folder)
    assert isinstance(design, CipherDesign)
    image, cipher = tested_image(design, code_setup(design)), design.cipher
    call = Operation.of_design(design, design.operations[0], 0, cipher.block_bytes).call
    call = replace(call, fixed={"nonce": random.Random(0).randbytes(cipher.nonce_bytes)})
    found = InductionMethod(ProbingQuestion(Budget(Limits()))).probing(lift(image, call))
    cost = measure_call(image, call)
    ratio = cost.primitive_without_schedule / BEST_PUBLIC[name][shares]
    print(
        f"| {name} | {shares} | {cost.primitive_without_schedule:,} "
        f"| {BEST_PUBLIC[name][shares]:,} | {ratio:.2f} | {cost.primitive:,} "
        f"| {'proved' if found.holds else found.argument} |",
        flush=True,
    )
    return found.holds is True and ratio <= LIMIT


def main() -> int:
    print("| Primitive | Shares | Ours | Best public | Ratio | With key schedule | Check |")
    print("|---|---|---|---|---|---|---|")
    passed = True
    for name, counts in BEST_PUBLIC.items():
        for shares in counts:
            with tempfile.TemporaryDirectory() as folder:
                passed &= row(name, shares, folder)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
