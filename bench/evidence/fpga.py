"""An S-box of each width on the emulated iCE40: a bitstream, the check of its LUTs, known answers.

Usage: python bench/evidence/fpga.py [NAME ...]
"""

from __future__ import annotations

import sys
import tempfile
from functools import partial
from itertools import product

from cache import cached

import sharesmith
from sharesmith._masked_rtl.fpga.boards import ICE40

NAMES = ("pyjamask3", "present", "ascon", "des1", "skinny8")


def flash(folder: str) -> list[object]:
    result = sharesmith.flash(folder, board=ICE40.name, emulate=True)
    return [result.passed, result.problem or result.lut_check]


def main() -> int:
    failures = 0
    print("| S-box | Shares | Passed | Finding |\n|---|---|---|---|")
    for name, shares in product(sys.argv[1:] or NAMES, (3, 4)):
        with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
            design = sharesmith.gen(name, shares=shares, output=folder)
            passed, finding = cached("fpga", design.sha256, partial(flash, folder))
        failures += not passed
        print(f"| {name} | {shares} | {'yes' if passed else 'NO'} | {finding} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
