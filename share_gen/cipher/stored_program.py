"""An unmasked program as JSON, so that a design's model opens without its description."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, fields
from typing import Any, get_args

from sharesmith._share_gen.cipher.language.bits import CONSTANT, Bits, Node, Op
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.cipher.language.expressions import runs
from sharesmith._share_gen.cipher.program import (
    AndInto,
    Assign,
    Blocks,
    Call,
    Program,
    Register,
    Release,
    Rounds,
    Send,
    Substitute,
    When,
    While,
)
from sharesmith._share_gen.cipher.recording.recorder import MAX_STATE_BITS

FORMAT = 1
_KINDS = (Assign, Substitute, AndInto, Send, Release, When, While, Rounds, Blocks, Call)
_BY_NAME = {kind.__name__: kind for kind in _KINDS}
_FUNCTIONS = ("operations", "padding")


def encode_program(program: Program) -> str:
    """A value is a list of runs: the number of a node, its first bit, and their count."""
    cipher = program.cipher
    numbers = {CONSTANT: 0}
    records: list[Any] = []

    def encoded(item: Any) -> Any:
        if isinstance(item, Bits):
            return {"bits": [[number(node), *rest] for node, *rest in runs(item.wires)]}
        if isinstance(item, _KINDS):
            parts = (getattr(item, f.name) for f in fields(item) if f.compare)
            return {type(item).__name__: list(map(encoded, parts))}
        return list(map(encoded, item)) if isinstance(item, tuple) else item

    def number(node: Node) -> int:
        if node not in numbers:
            record = [node.op, node.width, node.name, encoded(node.operands), node.table]
            numbers[node] = len(numbers)
            records.append(record)
        return numbers[node]

    operations = {name: encoded(body) for name, body in program.operations.items()}
    sizes = {f.name: getattr(cipher, f.name) for f in fields(cipher) if f.name not in _FUNCTIONS}
    document = {
        "format": FORMAT,
        "cipher": sizes,
        "padding": [cipher.padding(length).hex() for length in range(cipher.block_bytes)],
        "registers": [asdict(register) for register in program.registers.values()],
        "nodes": records,
        "operations": operations,
    }
    return json.dumps(document, separators=(",", ":")) + "\n"


def decode_program(text: str) -> Program:
    """Raise `ValueError`, `TypeError` or `LookupError` for anything that was not written here."""
    document = json.loads(text)
    if document["format"] != FORMAT:
        raise ValueError(f"it has format {document['format']}, and this release reads {FORMAT}")
    known = [CONSTANT.bits]

    def decoded(item: Any) -> Any:
        if isinstance(item, list):
            return tuple(map(decoded, item))
        if not isinstance(item, dict):
            return item
        ((kind, parts),) = item.items()
        if kind == "bits":
            return Bits(known[node].wires[k] for node, at, n in parts for k in range(at, at + n))
        return _BY_NAME[kind](*map(decoded, parts))

    for op, width, name, operands, table in document["nodes"]:
        # The model compiles names and tables into Python, so they must be nothing else.
        sound = op in get_args(Op) and re.fullmatch("[a-z0-9_]*", name)
        if not sound or not 0 <= width <= 8 * MAX_STATE_BITS:
            raise ValueError("a node is damaged")
        known.append(Node(op, width, name, decoded(operands), tuple(map(int, table))).bits)
    operations = {name: decoded(body) for name, body in document["operations"].items()}
    tails = [bytes.fromhex(tail) for tail in document["padding"]]
    cipher = Cipher(
        operations=dict.fromkeys(operations, _no_source),
        padding=tails.__getitem__,
        **document["cipher"],
    )
    registers = {entry["name"]: Register(**entry) for entry in document["registers"]}
    return Program(cipher, registers, operations)


def _no_source(op: object) -> None:
    raise ValueError("A stored program cannot be traced again.")
