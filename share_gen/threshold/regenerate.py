"""Search again for the sharings of built-in S-boxes, and store them."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox import catalogue
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold import stored
from sharesmith._share_gen.threshold.derive import SHARE_COUNTS, search
from sharesmith._share_gen.threshold.properties import check_sharing
from sharesmith._share_gen.threshold.tradeoff import Alternative


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is every box")
    try:
        boxes = list(map(catalogue.lookup, parser.parse_args(arguments).names or catalogue.names()))
    except InputError as error:
        parser.error(str(error))
    # An involution is its own inverse, and one file serves both names.
    for box in dict.fromkeys(map(catalogue.built_in, boxes)):
        if box is not None:
            _regenerate(box)


def _regenerate(box: SBox) -> None:
    points = {shares: search(box, shares) for shares in SHARE_COUNTS}
    for shares, candidates in points.items():
        for candidate in candidates:
            check_sharing(candidate.circuit, box)
        costs = (Alternative.of(candidate).costs for candidate in candidates)
        print(f"{box.name}, {shares} share(s), (stages, fresh bits, GE):", *costs, flush=True)
    stored.save(box.name, points)


if __name__ == "__main__":
    main()
