"""Every built-in cipher matches all its known answers, at 3 and 4 shares, with random masks.

Give names to check only those. The ten NIST candidates of the energy study run a spread of their
files on the ELF and the RTL: every pair of shapes of associated data and message, twice. Where an
answer is longer than the default core's buffer, the RTL is that of a core with room for it.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

from cache import cached
from cipher_designs import design_of

from sharesmith._commands.kat import PLACES, run_cases
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.known_answers.cases import KnownAnswer, spread

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from support.known_answers import NAMES, published  # noqa: E402

SHARED = ROOT.parent / "shared"
STUDIED = (
    "gift-cofb",
    "sundae",
    "hyena",
    "lotus",
    "locus",
    "skinny-aead",
    "romulus",
    "paef",
    "pyjamask",
    "saturnin",
)
SPREAD = 50


def failures(design: CipherDesign, cases: Sequence[KnownAnswer], on: str) -> list[str]:
    return [f"Count {f.count}, {f.check}" for f in run_cases(design, cases, on, design.shares)[1]]


def checked(design: CipherDesign, cases: Sequence[KnownAnswer], on: str) -> list[str]:
    """The key is what runs and what it is given, so both share counts have one model run."""
    files = {
        "model": [design.program_file],
        "c": [design.c_header, *design.c],
        "m4": [design.c_header, *design.c_cortex_m],
        "rtl": design.verilog,
    }[on]
    contents = [repr(cases).encode(), *(path.read_bytes() for path in files)]
    key = [on, *(hashlib.sha256(content).hexdigest() for content in contents)]
    found: list[str] = cached("cipher_vectors", key, partial(failures, design, cases, on))
    return found


def with_room_for(cases: Sequence[KnownAnswer], design: CipherDesign) -> CipherDesign:
    """A core rejects a ciphertext that exceeds its buffer, which would pass for a match."""
    longest = max(len(case.request.message) for case in cases)
    fits = not design.hold or longest <= design.hold
    return design if fits else design_of(design.name, design.shares, hold=longest)


def main() -> int:
    if not (SHARED / "vectors").is_dir():
        print(f"The known answers are not in {SHARED / 'vectors'}.", file=sys.stderr)
        return 2
    print("| Cipher | Shares | Model | C | Cortex-M4 | RTL |\n|---|---|---|---|---|---|")
    failed = []
    for name, shares in product(sys.argv[1:] or NAMES, (3, 4)):
        every, cells = published(name, SHARED), []
        design = design_of(name, shares)
        for on in PLACES:
            sampled = on in ("m4", "rtl") and name.startswith(STUDIED)
            cases = spread(every, SPREAD, design.cipher.block_bytes) if sampled else every
            wrong = checked(with_room_for(cases, design) if on == "rtl" else design, cases, on)
            failed += [f"{design.top} on {on}: {first}" for first in wrong[:1]]
            cells.append(f"{len(cases) - len(wrong)} of {len(cases)}")
        print(f"| {name} | {shares} | {' | '.join(cells)} |", flush=True)
    for failure in failed:
        print(failure, file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
