"""Repeat the study "Energy Analysis of Lightweight AEAD Circuits" on generated cores.

It fails if a core takes more cycles than its row of the paper's Table 8, or over 1.25 times the
area. `compare` caches each design, so it resumes. `--write-docs` puts the tables into
docs/results/energy.md.
"""

from __future__ import annotations

import argparse
import re
import sys
from dataclasses import replace
from functools import cache
from math import hypot
from pathlib import Path
from typing import Any

import midori_64
from catalogue_costs import markdown
from scipy.stats import kendalltau

import sharesmith
from sharesmith._base.files import write_atomically
from sharesmith._masked_rtl.physical.tables import default_liberty
from sharesmith._share_gen.ciphers import built_in

PAGE = Path(__file__).resolve().parents[2] / "docs" / "results" / "energy.md"
OSU = default_liberty()
AREA_LIMIT = 1.25
SATURNIN = "saturnin-ctr-cascade"

# Cycles, gate equivalents and nanojoules for 128 bits, by shares.
TABLE_8: dict[str, dict[int, tuple[int, int, float]]] = {
    "gift-cofb": {3: (800, 16386, 2.243), 4: (400, 25850, 1.875)},
    "sundae-gift-0": {3: (1440, 13297, 3.719), 4: (720, 21848, 2.999)},
    "hyena-v1": {3: (800, 14769, 2.216), 4: (400, 24540, 1.875)},
    "lotus": {3: (2072, 14176, 3.581), 4: (1036, 19712, 3.232)},
    "locus": {3: (2072, 12366, 3.362), 4: (1036, 17597, 3.148)},
    "skinny-aead-m1": {3: (2240, 18501, 6.134)},
    "romulus-n1": {3: (2056, 13450, 4.656)},
    "paef-forkskinny-128-288": {3: (3008, 17008, 8.304)},
    "pyjamask-128": {3: (348, 42001, 1.825), 4: (180, 64577, 1.628)},
    SATURNIN: {},
}
# From Tables 5 to 7: the least energy at each number of rounds in a cycle.
UNPROTECTED = {
    "gift-cofb": {1: 0.324, 2: 0.251, 3: 0.288, 4: 0.308},
    "sundae-gift-0": {1: 0.583, 2: 0.454, 3: 0.437, 4: 0.513},
    "hyena-v1": {1: 0.313, 2: 0.248, 3: 0.276, 4: 0.301},
    "lotus": {1: 0.734, 2: 0.586, 3: 0.463, 4: 0.627},
    "locus": {1: 0.686, 2: 0.495, 3: 0.453, 4: 0.524},
    "skinny-aead-m1": {1: 0.924, 2: 0.628, 3: 0.705, 4: 0.879},
    "romulus-n1": {1: 0.782, 2: 0.497, 3: 0.644, 4: 0.801},
    "paef-forkskinny-128-288": {1: 1.138, 2: 0.735, 3: 0.847, 4: 1.126},
    "pyjamask-128": {1: 0.387, 2: 0.454, 3: 0.687, 4: 0.876},
    SATURNIN: {1: 1.161, 2: 0.844, 4: 0.714},
}
# The designers' gate equivalents, at 65 nm. Ascon's is from the Sycon paper.
SPONGES = {"ace-ae-128": 4268, "sycon-aead-64": 6436, "ascon-128": 7567}
# Nanoseconds and gate equivalents on NanGate 45 nm, from the SPEEDY paper. The area of its Midori
# is that of the 64-bit one.
LOW_LATENCY: dict[str, tuple[float, int] | None] = {
    "speedy-5-192": (3.187, 27903),
    "speedy-6-192": (3.848, 34085),
    "speedy-7-192": (4.516, 39853),
    "prince-64": (4.060, 9873),
    "midori-64": (4.935, 10675),
    "midori-128": None,
}
ALL_ROUNDS = 64


def options_of(name: str) -> dict[str, Any]:
    key = "shared" if name == SATURNIN else "plain"
    return {"interface": "paper", "key": key, "clock_gating": True}


@cache
def study(name: str) -> dict[tuple[int, int], Any]:
    """Return a scheme's rows by shares and unrolling."""
    print(name, file=sys.stderr, flush=True)
    options = options_of(name)
    rows = measured(name, shares=(3, 4), **options)
    # The twins' areas are not shown, so one mapping of each is enough.
    rows += measured(name, shares=1, unroll=list(UNPROTECTED[name]), liberty=OSU, **options)
    return {(row.shares, row.unroll): row for row in rows}


def measured(source: Any, **options: Any) -> tuple[Any, ...]:
    found = sharesmith.compare(source, **options)
    if not found or any(row.notes for row in found.rows):
        sys.exit(f"{found}\nThe study needs every figure.")
    return found.rows


def beside(ours: float, theirs: float | None, style: str) -> str:
    return f"{ours:{style}}" + (f" ({theirs:{style}})" if theirs else "")


def exceeded(name: str, shares: int) -> tuple[bool, bool]:
    """Whether a core misses the cycles, and the area, of its row in Table 8."""
    if shares not in TABLE_8[name]:
        return False, False
    row, (cycles, area, _) = study(name)[shares, 1], TABLE_8[name][shares]
    return row.cycles > cycles, row.area_ge > AREA_LIMIT * area


def misses() -> list[str]:
    return [
        f"{name} at {shares} shares"
        for name, rows in TABLE_8.items()
        for shares in rows
        if any(exceeded(name, shares))
    ]


def masked_table() -> str:
    rows = []
    for name, published in TABLE_8.items():
        for shares in (3, 4):
            row = study(name)[shares, 1]
            cycles, area, energy = published.get(shares, (None,) * 3)
            slow, large = ("**" * missed for missed in exceeded(name, shares))
            rows.append(
                [
                    f"`{name}`",
                    str(shares),
                    f"{slow}{beside(row.cycles, cycles, ',')}{slow}",
                    beside(row.area_ge, area, ",.0f"),
                    f"{large}{row.area_ge / area:.3f}{large}" if area else "-",
                    f"{row.delay_ns:.1f}",
                    f"{row.random_bits_used:,}",
                    f"{row.energy_nj:.1f} ± {row.energy_error_nj:.2g}"
                    + (f" ({energy:.2f})" if energy else ""),
                    f"{row.instructions:,}",
                ]
            )
    header = ["Scheme", "Shares", "Cycles", "GE", "GE ratio", "ns", "Bits used", "nJ", "M4"]
    return markdown(header, rows)


def shares_table() -> str:
    rows = []
    for name, published in TABLE_8.items():
        three, four = (study(name)[shares, 1] for shares in (3, 4))
        ratio = four.energy_nj / three.energy_nj
        error = ratio * hypot(*(row.energy_error_nj / row.energy_nj for row in (three, four)))
        verdict = "undecided" if abs(ratio - 1) < 2 * error else "yes" if ratio < 1 else "no"
        rows.append(
            [
                f"`{name}`",
                verdict,
                f"{ratio:.3f} ± {error:.3f}",
                f"{published[4][2] / published[3][2]:.3f}" if 4 in published else "-",
                f"{four.cycles / three.cycles:.2f}",
                f"{three.clock_share:.0%}, {four.clock_share:.0%}",
                f"{three.glitch_share:.0%}, {four.glitch_share:.0%}",
            ]
        )
    header = ["Scheme", "4 cheaper?", "Energy, 4 over 3", "Paper", "Cycles, 4 over 3"]
    return markdown([*header, "Clock at 3, 4", "Glitches at 3, 4"], rows)


def order_table() -> str:
    kinds = {
        "Unprotected, best unrolling": {
            name: (min(study(name)[1, r].energy_nj for r in theirs), min(theirs.values()))
            for name, theirs in UNPROTECTED.items()
        }
    }
    for shares in (3, 4):
        kinds[f"{shares} shares"] = {
            name: (study(name)[shares, 1].energy_nj, theirs[shares][2])
            for name, theirs in TABLE_8.items()
            if shares in theirs
        }
    rows = []
    for kind, pairs in kinds.items():
        orders = [sorted(pairs, key=lambda name: pairs[name][side]) for side in (0, 1)]
        tau = kendalltau(*zip(*pairs.values(), strict=True)).statistic
        rows.append([kind, *(", ".join(map(_short, order)) for order in orders), f"{tau:.2f}"])
    return markdown(["Cores", "Ours, least energy first", "Paper", "Kendall's tau"], rows)


def _short(name: str) -> str:
    return {"gift": "cofb", "paef": "forkae"}.get(name.split("-")[0], name.split("-")[0])


def unrolling_table() -> str:
    rows = []
    for name, theirs in UNPROTECTED.items():
        ours = {r: study(name)[1, r].energy_nj for r in theirs}
        cells = [f"{ours[r]:.1f} ({theirs[r]:.3f})" if r in ours else "-" for r in range(1, 5)]
        best = [min(side, key=side.__getitem__) for side in (ours, theirs)]
        rows.append([f"`{name}`", *cells, f"{best[0]} ({best[1]})"])
    return markdown(["Scheme", *(f"nJ, R = {r}" for r in range(1, 5)), "Best R"], rows)


def sponge_table() -> str:
    rows = []
    for name, theirs in SPONGES.items():
        print(name, file=sys.stderr, flush=True)
        whole = measured(name, shares=1, plaintext="early", area_only=True)
        paper = measured(name, interface="paper", key="plain", area_only=True)
        rows.append([f"`{name}`", f"{theirs:,}", *(f"{r.area_ge:,.0f}" for r in (*whole, *paper))])
    header = ["Scheme", "Designers", "Default core", "Paper's interface", "3 shares", "4 shares"]
    return markdown(header, rows)


def latency_table() -> str:
    rows, first = [], None
    ciphers = {**built_in(), "midori-64": midori_64.CIPHERS[0]}
    for name, published in LOW_LATENCY.items():
        print(name, file=sys.stderr, flush=True)
        cipher, (delay, area) = ciphers[name], published or (0, 0)
        encrypting = replace(cipher, operations={"encrypt": cipher.operations["encrypt"]})
        (row,) = measured(encrypting, shares=1, unroll=ALL_ROUNDS, liberty=OSU)
        first = first or (row.delay_ns, delay)
        rows.append(
            [
                f"`{name}`",
                beside(row.delay_ns, delay, ".2f"),
                beside(row.delay_ns / first[0], delay / first[1], ".2f"),
                beside(row.area_ge, area, ",.0f"),
            ]
        )
    return markdown(["Cipher", "ns", "Over SPEEDY-5", "GE"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write-docs", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()
    makers = masked_table, shares_table, order_table, unrolling_table, sponge_table, latency_table
    tables = [make() for make in makers]
    print(*tables, sep="\n")
    if options.write_docs:
        text, remaining = PAGE.read_text(encoding="utf-8"), iter(tables)
        pattern = r"(?m)^\| (Scheme|Cores|Cipher) .*\n(\|.*\n)*"
        write_atomically(PAGE, re.sub(pattern, lambda _: next(remaining), text))
    if misses():
        print(
            f"More cycles than Table 8, or over {AREA_LIMIT} times its area:", ", ".join(misses())
        )
    return int(bool(misses()))


if __name__ == "__main__":
    sys.exit(main())
