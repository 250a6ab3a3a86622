"""Derive one table of each of the 302 affine classes of 4-bit permutations, at 3 and 4 shares.

Each sharing is proved by `derive`, and checked again here by running every stage on every
sharing of every value that can reach it.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections import defaultdict
from functools import partial
from itertools import chain, combinations
from typing import Any

import numpy as np
from cache import cached
from numpy.typing import NDArray
from scipy.linalg import hadamard

from sharesmith._share_gen.circuit import MaskedCircuit
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.derive import derive

CLASSES = 302
X, Y, Z = np.indices((16, 16, 16))
HADAMARD = hadamard(16)
Table = tuple[int, ...]
Words = NDArray[np.int64]


def invariant(table: Table) -> int:
    """Hash what affine maps keep: the planes through each pair of points, and the spectrum."""
    image = np.array(table)
    fourth_in, fourth_out = X ^ Y ^ Z, np.argsort(image)[image[X] ^ image[Y] ^ image[Z]]
    pairs = [16 * a + b for a, b in combinations([X, Y, Z, fourth_in, fourth_out], 2)]
    colours = np.eye(16, dtype=np.uint64)
    for _ in range(3):
        hashed = np.zeros(X.shape, np.uint64)
        for pair in pairs:
            hashed = scrambled(hashed) + colours.take(pair)
        colours = scrambled(hashed).sum(axis=2)
    spectrum = scrambled(np.abs(HADAMARD[:, image] @ HADAMARD).astype(np.uint64))
    return hash(tuple(int(scrambled(w.sum(axis=1)).sum()) for w in (colours, spectrum, spectrum.T)))


def scrambled(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    words = (words + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return words ^ words >> np.uint64(29)


def representatives() -> list[Table]:
    """Swap pairs of entries until there is a table for each of 302 values of the invariant."""
    tables = [tuple(range(16))]
    seen = {invariant(tables[0])}
    for table in tables:
        for a, b in combinations(range(16), 2):
            swapped = tuple(table[{a: b, b: a}.get(x, x)] for x in range(16))
            if (value := invariant(swapped)) not in seen:
                seen.add(value)
                tables.append(swapped)
            if len(tables) == CLASSES:
                return tables
    sys.exit(f"Found only {len(tables)} of the {CLASSES} classes.")


def disguised(table: Table, rng: np.random.Generator) -> Table:
    """Wrap a table in random affine maps: those that swaps reach lie close to the identity."""
    maps: list[list[int]] = []
    while len(maps) < 2:
        constant, *columns = map(int, rng.integers(16, size=5))
        images = [constant]
        for column in columns:
            images += [image ^ column for image in images]
        if len(set(images)) == 16:
            maps.append(images)
    return tuple(maps[1][table[x]] for x in maps[0])


def is_sound(circuit: MaskedCircuit, table: Table) -> bool:
    values = np.arange(16)
    for stage in circuit.stages:
        width, masked = stage.bits_in, circuit.shares - 1
        cases = np.arange(1 << masked * width + stage.random_bits)
        masks = [cases >> share * width & (1 << width) - 1 for share in range(masked)]
        fresh = bits(cases >> masked * width, stage.random_bits)
        images = []
        for value in values:
            shares = [*masks, np.bitwise_xor.reduce(masks) ^ value]
            outputs = stage.evaluate([bits(s, width) for s in shares], fresh, np.ones_like(cases))
            words = [packed(share) for share in outputs]
            sums = np.bitwise_xor.reduce(words)
            counts = np.bincount(
                packed([*chain(*outputs[1:])]), minlength=1 << masked * stage.bits_out
            )
            if np.ptp(sums) or np.ptp(counts):
                return False
            images.append(sums[0])
        values = np.array(images)
        if any(len(part.shares_seen) > masked for part in stage.components):
            return False
    return tuple(values) == table


def bits(words: Words, width: int) -> list[Words]:
    return [words >> bit & 1 for bit in range(width)]


def packed(columns: list[Words]) -> Words:
    return np.asarray(np.bitwise_or.reduce([column << bit for bit, column in enumerate(columns)]))


def measure(table: Table, shares: int) -> dict[str, Any]:
    start = time.process_time()
    found = derive(SBox("box", table, 4), shares, use_cache=False)
    seconds, circuit = time.process_time() - start, found.circuit
    fewest = min([circuit.random_bits, *(other.random_bits for other in found.alternatives)])
    needs_fresh_bits = shares == 3 and found.parity == "odd"
    return {
        "row": [shares, found.parity, len(circuit.stages), circuit.random_bits],
        "area": found.area,
        "seconds": seconds,
        "passed": is_sound(circuit, table) and fewest <= 2 * needs_fresh_bits,
    }


def main() -> int:
    rng = np.random.default_rng(0)
    rows = defaultdict(list)
    failures = 0
    tables = cached("affine_classes", "representatives", representatives)
    for table in (disguised(table, rng) for table in tables):
        for shares in (3, 4):
            result = cached("affine_classes", [table, shares], partial(measure, table, shares))
            rows[tuple(result["row"])].append(result)
            if not result["passed"]:
                failures += 1
                print(f"FAILED: {bytes(table).hex()[1::2]} at {shares} shares", flush=True)
    print("| Shares | Parity | Stages | Fresh bits | Classes | Median GE | Most GE | Most CPU s |")
    print("|---|---|---|---|---|---|---|---|")
    for row, results in sorted(rows.items()):
        areas = [result["area"] for result in results]
        slowest = max(result["seconds"] for result in results)
        figures = [f"{statistics.median(areas):.0f}", f"{max(areas):.0f}", f"{slowest:.1f}"]
        print("|", " | ".join(map(str, [*row, len(results), *figures])), "|")
    passed = sum(map(len, rows.values())) - failures
    print(f"\n{passed} of {2 * CLASSES} passed.")
    return int(passed != 2 * CLASSES)


if __name__ == "__main__":
    sys.exit(main())
