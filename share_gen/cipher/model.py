"""The reference model: runs a program on plain values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.bits import CONSTANT, Bits, Node, concat
from sharesmith._share_gen.cipher.declaration import Cipher
from sharesmith._share_gen.cipher.expressions import nodes, runs
from sharesmith._share_gen.cipher.program import (
    AndInto,
    Assign,
    Blocks,
    Body,
    Call,
    Framing,
    Program,
    Rounds,
    Send,
    Statement,
    Stream,
    Substitute,
    When,
    While,
)

_MAX_WHILE = 1 << 16
_OPERATORS = {"xor": "{0} ^ {1}", "and": "{0} & {1}", "add": "{0} + {1}"}


@dataclass(frozen=True)
class Request:
    """One operation. `message` is the plaintext, the ciphertext without its tag, or the block."""

    operation: str
    message: bytes = b""
    key: bytes = b""
    nonce: bytes = b""
    ad: bytes = b""
    tag: bytes = b""


@dataclass(frozen=True)
class Response:
    """`tag` is a hash's digest too. If a tag is not `accepted`, `output` is all zeros."""

    output: bytes = b""
    tag: bytes = b""
    accepted: bool = True


class Taken(NamedTuple):
    stream: Stream
    data: bytes
    last: bool


class Sent(NamedTuple):
    kind: str
    data: bytes


@dataclass
class Transcript:
    """The blocks that an operation took and what it sent, in order, and its primitive calls."""

    taken: list[Taken] = field(default_factory=list)
    sent: list[Sent] = field(default_factory=list)
    calls: int = 0


def respond(sent: Sequence[Sent]) -> Response:
    output, tag, verdicts = (
        b"".join(item.data for item in sent if item.kind == kind)
        for kind in ("data", "tag", "verdict")
    )
    return Response(output if all(verdicts) else bytes(len(output)), tag, all(verdicts))


def in_pieces(cipher: Cipher, sent: Sequence[Sent]) -> list[Sent]:
    """Cut data as the paper's interface sends it. A short block's last pieces are empty."""
    size = cipher.block_bytes // cipher.pieces
    result = []
    for item in sent:
        starts = range(0, cipher.block_bytes, size) if item.kind == "data" else ()
        result += [Sent("data", item.data[start : start + size]) for start in starts] or [item]
    return result


def frame(data: bytes, size: int, framing: Framing) -> list[bytes]:
    """Cut a stream into its blocks."""
    end = len(data) + 1 if framing == "padded" else max(len(data), 1)
    return [data[start : start + size] for start in range(0, end, size)]


def padded_block(cipher: Cipher, data: bytes) -> bytes:
    tail = cipher.padding(len(data)) if len(data) < cipher.block_bytes else b""
    return (data + tail).ljust(cipher.block_bytes, b"\0")


def blank_request(cipher: Cipher, operation: str, ad_bytes: int, message_bytes: int) -> Request:
    """Return a request of zeros. A size that the cipher fixes overrides the given one."""
    return Request(
        operation,
        message=bytes(cipher.block_bytes if cipher.output_bytes else message_bytes),
        key=bytes(cipher.key_bytes),
        nonce=bytes(cipher.nonce_bytes),
        ad=bytes(ad_bytes if cipher.family == "aead" else 0),
        tag=bytes(cipher.tag_bytes if operation == "decrypt" else 0),
    )


def check_request(cipher: Cipher, request: Request) -> None:
    """Refuse inputs of the wrong size."""
    sizes = {"key": cipher.key_bytes, "nonce": cipher.nonce_bytes}
    if cipher.output_bytes:
        sizes["message"] = cipher.block_bytes
    if request.operation == "decrypt":
        sizes["tag"] = cipher.tag_bytes
    for name, size in sizes.items():
        if len(getattr(request, name)) != size:
            raise InputError(
                f"{cipher.name} takes a {name} of {size} bytes, not {len(getattr(request, name))}."
            )


class Model:
    """Runs an unmasked program. Each statement is compiled to integer arithmetic on first use."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._compiled: dict[int, Callable[[dict[str, int]], int]] = {}

    def run(self, request: Request) -> Response:
        return respond(self.transcript(request).sent)

    def transcript(self, request: Request) -> Transcript:
        check_request(self.program.cipher, request)
        self._request, self._log = request, Transcript()
        self._values: dict[str, int] = defaultdict(int)
        for name in ("key", "nonce", "tag"):
            self._values[f"input {name}"] = int.from_bytes(getattr(request, name), "little")
        self._values["input empty_ad"] = not request.ad
        self._values["input empty_message"] = not request.message
        self._execute(self.program.operations[request.operation])
        return self._log

    def _execute(self, body: Body) -> None:
        values = self._values
        for statement in body:
            match statement:
                case Assign() | Substitute() | AndInto():
                    self._evaluate(statement)
                case When():
                    self._execute(
                        statement.body if self._evaluate(statement) else statement.otherwise
                    )
                case While():
                    self._repeat(statement)
                case Rounds(count, counter, inner):
                    for values[f"counter {counter}"] in range(count):
                        self._execute(inner)
                case Blocks():
                    self._blocks(statement)
                case Call(_, inner):
                    self._log.calls += 1
                    self._execute(inner)
                case Send(kind, value, cut):
                    data = self._evaluate(statement).to_bytes((len(value) + 7) // 8, "little")
                    size = values["input length"] if cut else len(data)
                    self._log.sent.append(Sent(kind, data[:size]))

    def _repeat(self, loop: While) -> None:
        for _ in range(_MAX_WHILE):
            if not self._evaluate(loop):
                return
            self._execute(loop.body)
        raise InputError(f"A repeat_while loop has not ended after {_MAX_WHILE:,} passes.")

    def _blocks(self, loop: Blocks) -> None:
        cipher = self.program.cipher
        blocks = frame(getattr(self._request, loop.stream), cipher.block_bytes, loop.framing)
        for number, data in enumerate(blocks, 1):
            given = padded_block(cipher, data) if self.program.caller_pads else data
            self._values[f"input {loop.stream}"] = int.from_bytes(given, "little")
            self._values["input length"] = len(data)
            self._values["input partial"] = len(data) < cipher.block_bytes
            self._values["input last"] = number == len(blocks)
            self._log.taken.append(Taken(loop.stream, data, number == len(blocks)))
            self._execute(loop.body)

    def _evaluate(self, statement: Statement) -> int:
        if id(statement) not in self._compiled:
            self._compiled[id(statement)] = _compile(statement)
        return self._compiled[id(statement)](self._values)


def _compile(statement: Statement) -> Callable[[dict[str, int]], int]:
    """The source holds only numbers and checked names, never a user's text."""
    target, extra = Bits([]), []
    scope: dict[str, object] = {}
    match statement:
        case Assign(target, value):
            pass
        case AndInto(target, first, second):
            value = target ^ (first & second)
        case Substitute(table, cells):
            target = value = concat(*cells)
            width, scope["box"] = len(cells[0]), table
            places = range(0, len(value), width)
            extra = [f"y = sum(box[y >> k & {len(table) - 1}] << k for k in {places})"]
        case Send(_, value) | When(value) | While(value):
            pass
        case _:
            raise TypeError(statement)
    names: dict[Node, str] = {CONSTANT: "2"}
    lines = []
    for node in nodes([value]):
        if node is not CONSTANT:
            name = names[node] = f"n{len(names)}"
            operands = [f"({_gather(operand, names)})" for operand in node.operands]
            scope[f"t{name}"] = node.table
            if node.name:
                lines.append(f"{name} = v['{node.op} {node.name}']")
            else:
                form = _OPERATORS.get(node.op, f"t{name}[{{0}}]")
                lines.append(f"{name} = {form.format(*operands)}")
    lines += [f"y = {_gather(value, names)}", *extra, *_scatter(target), "return y"]
    exec("def run(v):\n  " + "\n  ".join(lines), scope)
    return scope["run"]  # type: ignore[return-value]


def _moves(bits: Bits) -> dict[tuple[Node, int], int]:
    """Group a wiring by node and distance. Each group has a mask of positions in `bits`."""
    groups: dict[tuple[Node, int], int] = defaultdict(int)
    position = 0
    for node, place, length in runs(bits.wires):
        groups[node, position - place] |= (1 << length) - 1 << position
        position += length
    return groups


def _gather(bits: Bits, names: dict[Node, str]) -> str:
    terms = [
        f"{names[node]} {'<<' if distance > 0 else '>>'} {abs(distance)} & {mask:#x}"
        for (node, distance), mask in _moves(bits).items()
    ]
    return terms[0] if len(terms) == 1 else f"sum(({', '.join(terms)}))"


def _scatter(target: Bits) -> list[str]:
    terms: dict[Node, list[str]] = defaultdict(list)
    for (node, distance), mask in _moves(target).items():
        terms[node].append(f"(y & {mask:#x}) {'>>' if distance > 0 else '<<'} {abs(distance)},")
    lines = []
    for node, parts in terms.items():
        written = sum(1 << wire.place for wire in target.wires if wire.node is node)
        name = f"v['register {node.name}']"
        lines.append(f"{name} = {name} & ~{written:#x} | sum(({' '.join(parts)}))")
    return lines
