"""Proves each catalogue design, as synthesised and as compiled.

python bench/evidence/catalogue_proofs.py [NAME...]
"""

from __future__ import annotations

import sys
import tempfile
import time
from functools import partial
from typing import Any

from cache import cached

import sharesmith
from sharesmith._share_gen.sbox import catalogue

TIMEOUT_SECONDS = 3600


def prove(folder: str) -> dict[str, Any]:
    started = time.process_time()
    result = sharesmith.verify(folder, timeout=TIMEOUT_SECONDS)
    faults = [f"{check.name}: {check.argument}" for check in result.checks if not check.holds]
    return {"secure": result.secure, "faults": faults, "seconds": time.process_time() - started}


def main() -> int:
    failures = 0
    print("| S-box | Shares | Function, probing, uniformity, compiled C | CPU s, without tools |")
    print("|---|---|---|---|")
    for name in sys.argv[1:] or catalogue.names():
        for shares in (3, 4):
            with tempfile.TemporaryDirectory() as folder:
                design = sharesmith.gen(name, shares=shares, output=folder)
                found = cached("catalogue_proofs", design.sha256, partial(prove, folder))
            failures += found["secure"] is not True
            verdict = "proved" if found["secure"] else "NOT PROVED: " + "; ".join(found["faults"])
            print(f"| {name} | {shares} | {verdict} | {found['seconds']:.1f} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
