"""Fuzzes the .nl reader: python bench/evidence/fuzz_nl.py [CASES]

A file that is only retyped must give the same circuit. A damaged one must be refused with its
line, or give a circuit that the engine takes and that survives being written and read again.
"""

from __future__ import annotations

import random
import re
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from cache import cached

from sharesmith._base.errors import InputError
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.exact.prover import Prover
from sharesmith._verify.interop.nl import GATES, format_nl, parse_nl, read_nl

DEFAULT_CASES = 50_000
WORDS = [*GATES, "in", "ref", "reg", "out", "0", "7", "-1", "1_0", "0_9", "_", "#", "\n", "9" * 40]
WORDS += ["\0", "\ufeff", "\u0663", "1e1", "0x1", "+1", "\x0c"]


def random_lines(rng: random.Random) -> list[str]:
    shares, bits = rng.randint(1, 3), rng.randint(1, 2)
    lines = [f"in 0 {bit}_{share}" for bit in range(bits) for share in range(shares)]
    for _ in range(rng.randint(0, 10)):
        keyword = rng.choice([*GATES, "ref", "reg"])
        count = GATES[keyword][0] if keyword in GATES else 1
        lines.append(" ".join([keyword, *(str(rng.randrange(len(lines))) for _ in range(count))]))
    return lines + [f"out {rng.randrange(len(lines))} 0_{share}" for share in range(shares)]


def retyped(lines: list[str], rng: random.Random) -> bytes:
    def space() -> str:
        return rng.choice([" ", "  ", "\t", " \t"])

    typed = []
    for line in lines:
        typed += rng.choices(["", space(), "# xor 0 1", " #"], k=rng.randrange(2))
        ending = rng.choice(["", space(), " # é", "#out 0"])
        typed.append(rng.choice(["", space()]) + space().join(line.split()) + ending)
    text = rng.choice(["\n", "\r\n", "\r"]).join([*typed, *[""] * rng.randrange(3)])
    return text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def damaged(lines: list[str], rng: random.Random) -> bytes:
    words = " \n ".join(lines).split(" ")
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(words) + 1)
        words[at : at + rng.randrange(3)] = rng.choices([*WORDS, *words], k=rng.randrange(3))
    raw = bytearray(" ".join(words).encode())
    if raw and rng.random() < 0.2:
        raw[rng.randrange(len(raw))] = rng.randrange(256)
    return bytes(raw[: rng.randrange(len(raw) + 1)] if rng.random() < 0.1 else raw)


def structure(circuit: Circuit) -> object:
    return [replace(node, name="", source="") for node in circuit.nodes], circuit.outputs


def try_case(seed: int, path: Path) -> str:
    """Return what became of one damaged file; raise if the reader is at fault."""
    rng = random.Random(seed)
    lines = random_lines(rng)
    path.write_bytes(retyped(lines, rng))
    if structure(read_nl(path)) != structure(parse_nl("\n".join(lines), "")):
        raise AssertionError("retyping changed the circuit")
    path.write_bytes(damaged(lines, rng))
    try:
        circuit = read_nl(path)
    except InputError as error:
        if not re.match(rf"{re.escape(str(path))}(:\d+: | is not a text file)", str(error)):
            raise AssertionError(f"the error has no line: {error}") from None
        return "refused"
    first, second = (
        Prover(each, Budget(Limits(threads=1))).decide("probing", "glitch", 1).holds
        for each in (circuit, parse_nl(format_nl(circuit), ""))
    )
    if first is None or first != second:
        raise AssertionError(f"the verdict is {first}, and {second} once written and read again")
    return "secure" if first else "leaking"


def try_cases(cases: int) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(cases):
            try:
                outcomes[try_case(seed, Path(folder, "case.nl"))] += 1
            except Exception as error:
                print(f"seed {seed}: {type(error).__name__}: {error}")
                outcomes["faults"] += 1
    return outcomes


def main() -> int:
    cases = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_CASES
    outcomes = Counter(cached("fuzz_nl", cases, partial(try_cases, cases)))
    print(
        f"{cases:,} retyped and {cases:,} damaged files: {outcomes['refused']:,} refused, "
        f"{outcomes['secure']:,} secure, {outcomes['leaking']:,} leaking, "
        f"{outcomes['faults']} faults"
    )
    return int(outcomes["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main())
