"""The search results that ship for the catalogue: one file for each box.

A line holds one point of the trade-off. `regenerate` writes the files.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sharesmith._base.errors import SharesmithError
from sharesmith._base.files import write_atomically
from sharesmith._share_gen.circuit import Component, MaskedCircuit, ShareBit, Stage
from sharesmith._share_gen.logic import Gate, Logic, Op
from sharesmith._share_gen.sbox import catalogue
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.tradeoff import Candidate

FORMAT = 1
FOLDER = Path(__file__).parents[1] / "data" / "sharings"
_LETTERS: dict[Op, str] = {
    "zero": "F",
    "one": "T",
    "not": "!",
    "and": "a",
    "nand": "A",
    "or": "o",
    "nor": "O",
    "xor": "x",
    "xnor": "X",
    "mux": "m",
}
_OPS = {letter: op for op, letter in _LETTERS.items()}


def load(sbox: SBox, shares: int) -> list[Candidate]:
    """Return the stored points of the built-in box with this table, whatever its name, or none."""
    box = catalogue.built_in(sbox)
    if box is None or not (path := FOLDER / f"{box.name}.jsonl").is_file():
        return []
    try:
        return _read(path, shares)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise SharesmithError(
            f"Cannot use the stored sharings in {path} ({error}). Reinstall sharesmith, or "
            f"run 'python -m sharesmith._share_gen.threshold.regenerate {box.name}'."
        ) from None


def save(name: str, points: Mapping[int, Sequence[Candidate]]) -> None:
    """Write the points of a built-in box, which are listed by the number of shares."""
    records: list[dict[str, Any]] = [{"format": FORMAT}]
    for shares, candidates in points.items():
        for candidate in candidates:
            stages = [_encoded_stage(stage) for stage in candidate.circuit.stages]
            method, guards = candidate.method, candidate.guards
            records.append({"shares": shares, "method": method, "guards": guards, "stages": stages})
    lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    write_atomically(FOLDER / f"{name}.jsonl", "".join(lines))


def _read(path: Path, shares: int) -> list[Candidate]:
    header, *records = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    if header["format"] != FORMAT:
        raise ValueError(f"it has format {header['format']}, not {FORMAT}")
    return [
        Candidate(
            MaskedCircuit(tuple(map(_decoded_stage, record["stages"]))),
            record["method"],
            None if record["guards"] is None else _share_bits(record["guards"]),
        )
        for record in records
        if record["shares"] == shares
    ]


def _encoded_stage(stage: Stage) -> list[Any]:
    components = [[part.reads, part.fresh, _encoded(part.logic)] for part in stage.components]
    return [[_encoded(front) for front in stage.fronts], components, stage.random_bits]


def _decoded_stage(record: list[Any]) -> Stage:
    fronts, components, random_bits = record
    parts = (
        Component(_share_bits(reads), tuple(fresh), _decoded(logic))
        for reads, fresh, logic in components
    )
    return Stage(tuple(map(_decoded, fronts)), tuple(parts), random_bits)


def _share_bits(pairs: list[list[int]]) -> tuple[ShareBit, ...]:
    return tuple(ShareBit(*pair) for pair in pairs)


def _encoded(logic: Logic) -> list[Any]:
    gates = (_LETTERS[op] + ",".join(map(str, operands)) for op, operands in logic.gates)
    return [logic.inputs, " ".join(gates), logic.outputs]


def _decoded(record: list[Any]) -> Logic:
    inputs, text, outputs = record
    gates = (
        Gate(_OPS[word[0]], tuple(int(index) for index in word[1:].split(",") if index))
        for word in text.split()
    )
    return Logic(inputs, tuple(gates), tuple(outputs))
