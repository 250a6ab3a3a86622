"""The C of every built-in cipher passes the proof: 3 and 4 shares, for M0 and M4.

Give names to check only those.
"""

from __future__ import annotations

import hashlib
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from cache import cached

import sharesmith
from sharesmith._masked_c.cipher.build import build_cipher_elf
from sharesmith._masked_c.elf import Image
from sharesmith._share_gen.cipher.design import CipherDesign, open_design
from sharesmith._share_gen.ciphers import built_in
from sharesmith._verify.cipher_code import CipherCode, check_cipher_code

CORES = ("m0", "m4")


def check(design: CipherDesign, image: Image) -> dict[str, Any]:
    start = time.process_time()
    result = check_cipher_code(
        CipherCode(image, design.top, design.model(), design.shares, design.operations)
    )
    reasons = [finding.reason for finding in result.findings]
    return {
        "passed": result.holds is True and not result.residue,
        "why": " ".join([result.argument, *reasons, *result.residue]),
        "seconds": time.process_time() - start,
    }


def checked(design: CipherDesign, core: str) -> dict[str, Any]:
    """Check a build. Its key is the machine code."""
    image = Image(build_cipher_elf(design, design.directory, core=core))
    key = [design.top, [(s.address, hashlib.sha256(s.data).hexdigest()) for s in image.sections]]
    result: dict[str, Any] = cached("cipher_elf", key, partial(check, design, image))
    return result


def main() -> int:
    print("| Cipher | Shares | M0, CPU s | M4, CPU s | Passed |")
    print("|---|---|---|---|---|")
    failures = []
    for name, shares in product(sys.argv[1:] or sorted(built_in()), (3, 4)):
        with tempfile.TemporaryDirectory() as folder:
            written = sharesmith.gen(built_in()[name], shares=shares, output=Path(folder, name))
            design = open_design(written)
            assert isinstance(design, CipherDesign)
            results = {core: checked(design, core) for core in CORES}
        failed = {core: result["why"] for core, result in results.items() if not result["passed"]}
        failures += [f"{design.top} {core}: {why}" for core, why in failed.items()]
        seconds = " | ".join(f"{result['seconds']:.1f}" for result in results.values())
        passed = f"{len(results) - len(failed)} of {len(results)}"
        print(f"| {name} | {shares} | {seconds} | {passed} |", flush=True)
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
