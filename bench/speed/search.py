"""Time the search for a sharing from nothing cached, against the limit for each size of table.

No other tool derives a uniform sharing from a table, so the ratio is to that limit.
"""

from __future__ import annotations

import sys
import time

import numpy as np

from sharesmith._share_gen.sbox import catalogue
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.derive import derive

LIMIT_SECONDS = {4: 10, 5: 60, 6: 60, 8: 300}
BUILT_IN = ("gift", "prince", "orthros", "ascon", "speedy", "aes")


def main() -> int:
    rng = np.random.default_rng(0)
    boxes = [catalogue.lookup(name) for name in BUILT_IN]
    for bits in LIMIT_SECONDS:
        boxes.append(SBox("random", tuple(rng.permutation(1 << bits).tolist()), bits))
    print(
        "| Table | Bits | Shares | Stages | Fresh bits | GE | CPU s | Limit / CPU s | Stored, s |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    too_slow = False
    for box in sorted(boxes, key=lambda box: box.bits_in):
        for shares in (3, 4):
            start = time.process_time()
            found = derive(box, shares, use_cache=False)
            searched = time.process_time()
            stored = "-"
            if catalogue.built_in(box):
                derive(box, shares)
                stored = f"{time.process_time() - searched:.2f}"
            ratio = LIMIT_SECONDS[box.bits_in] / (searched - start)
            too_slow |= ratio < 1
            print(
                f"| {box.name} | {box.bits_in} | {shares} | {len(found.circuit.stages)} "
                f"| {found.circuit.random_bits} | {found.area:.0f} | {searched - start:.1f} "
                f"| {ratio:.1f} | {stored} |",
                flush=True,
            )
    return int(too_slow)


if __name__ == "__main__":
    sys.exit(main())
