"""The reference model: runs a program on plain values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher import program as ir
from sharesmith._share_gen.cipher.evaluator import Evaluator, compile_statement
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.cipher.language.expressions import nodes

_MAX_WHILE = 1 << 16
_RECALLED_CALLS = 1 << 13


@dataclass(frozen=True)
class Request:
    """One operation. `message` is the plaintext, the ciphertext without its tag, or the block."""

    operation: str
    message: bytes = b""
    key: bytes = b""
    nonce: bytes = b""
    ad: bytes = b""
    tag: bytes = b""

    def decrypting(self, sealed: Response) -> Request:
        """Return the decryption of what this encryption gave."""
        return replace(self, operation="decrypt", message=sealed.output, tag=sealed.tag)


@dataclass(frozen=True)
class Response:
    """`tag` is a hash's digest too. If a tag is not `accepted`, `output` is all zeros.

    A core rejects a ciphertext that is `too_long` for its buffer, with no output.
    """

    output: bytes = b""
    tag: bytes = b""
    accepted: bool = True
    too_long: bool = False


class Taken(NamedTuple):
    stream: ir.Stream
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
    """Cut each block of data into the cipher's pieces. A short block's last pieces are empty."""
    size = cipher.block_bytes // cipher.pieces
    result = []
    for item in sent:
        starts = range(0, cipher.block_bytes, size) if item.kind == "data" else ()
        result += [Sent("data", item.data[start : start + size]) for start in starts] or [item]
    return result


def frame(data: bytes, size: int, framing: ir.Framing) -> list[bytes]:
    """Cut a stream into its blocks."""
    end = len(data) + 1 if framing == "padded" else max(len(data), 1)
    return [data[start : start + size] for start in range(0, end, size)]


def padded_block(cipher: Cipher, data: bytes) -> bytes:
    tail = cipher.padding(len(data)) if len(data) < cipher.block_bytes else b""
    return (data + tail).ljust(cipher.block_bytes, b"\0")


def operation_inputs(request: Request) -> dict[str, int]:
    """Return the inputs that last for a whole operation, as compiled statements name them."""
    held = {"key": request.key, "nonce": request.nonce, "tag": request.tag}
    return {f"input {name}": int.from_bytes(data, "little") for name, data in held.items()} | {
        "input empty_ad": not request.ad,
        "input empty_message": not request.message,
    }


def block_inputs(program: ir.Program, stream: ir.Stream, data: bytes, last: bool) -> dict[str, int]:
    given = padded_block(program.cipher, data) if program.caller_pads else data
    return {
        f"input {stream}": int.from_bytes(given, "little"),
        "input length": len(data),
        "input partial": len(data) < program.cipher.block_bytes,
        "input last": last,
    }


def make_request(
    cipher: Cipher,
    operation: str,
    ad_bytes: int,
    message_bytes: int,
    draw: Callable[[int], bytes] = bytes,
) -> Request:
    """`draw` gives so many bytes, by default zeros. A size that the cipher fixes wins."""
    return Request(
        operation,
        message=draw(cipher.block_bytes if cipher.output_bytes else message_bytes),
        key=draw(cipher.key_bytes),
        nonce=draw(cipher.nonce_bytes),
        ad=draw(ad_bytes if cipher.family == "aead" else 0),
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

    def __init__(self, program: ir.Program) -> None:
        self.program = program
        self._compiled: dict[int, Evaluator] = {}

    def run(self, request: Request) -> Response:
        return respond(self.transcript(request).sent)

    def transcript(self, request: Request) -> Transcript:
        check_request(self.program.cipher, request)
        self._request, self._log = request, Transcript()
        self._values: dict[str, int] = defaultdict(int, operation_inputs(request))
        self._execute(self.program.operations[request.operation])
        return self._log

    def _execute(self, body: ir.Body) -> None:
        values = self._values
        for statement in body:
            match statement:
                case ir.Assign() | ir.Substitute() | ir.AndInto():
                    self._evaluate(statement)
                case ir.When():
                    self._execute(
                        statement.body if self._evaluate(statement) else statement.otherwise
                    )
                case ir.While():
                    self._repeat(statement)
                case ir.Rounds(count, counter, inner):
                    for values[f"counter {counter}"] in range(count):
                        self._execute(inner)
                case ir.Blocks():
                    self._blocks(statement)
                case ir.Call():
                    self._log.calls += 1
                    self._call(statement)
                case ir.Send(kind, value, cut):
                    data = self._evaluate(statement).to_bytes((len(value) + 7) // 8, "little")
                    size = values["input length"] if cut else len(data)
                    self._log.sent.append(Sent(kind, data[:size]))

    def _call(self, call: ir.Call) -> None:
        self._execute(call.body)

    def _repeat(self, loop: ir.While) -> None:
        for _ in range(_MAX_WHILE):
            if not self._evaluate(loop):
                return
            self._execute(loop.body)
        raise InputError(f"A repeat_while loop has not ended after {_MAX_WHILE:,} passes.")

    def _blocks(self, loop: ir.Blocks) -> None:
        cipher = self.program.cipher
        blocks = frame(getattr(self._request, loop.stream), cipher.block_bytes, loop.framing)
        for number, data in enumerate(blocks, 1):
            self._values |= block_inputs(self.program, loop.stream, data, number == len(blocks))
            self._log.taken.append(Taken(loop.stream, data, number == len(blocks)))
            self._execute(loop.body)

    def _evaluate(self, statement: ir.Statement) -> int:
        if id(statement) not in self._compiled:
            self._compiled[id(statement)] = compile_statement(statement)
        return self._compiled[id(statement)](self._values)


class RecallingModel(Model):
    """Skips a call of the primitive that it has just made: known answers share most of theirs."""

    def __init__(self, program: ir.Program) -> None:
        super().__init__(program)
        self._primitives: dict[int, _Primitive] = {}
        self._equal_primitives: dict[ir.Body, _Primitive] = {}

    def _call(self, call: ir.Call) -> None:
        if id(call) not in self._primitives:
            new = _Primitive(_names_used(call.body), {})
            self._primitives[id(call)] = self._equal_primitives.setdefault(call.body, new)
        (names, known), values = self._primitives[id(call)], self._values
        before = tuple(values[name] for name in names)
        if before in known:
            values.update(zip(names, known[before], strict=True))
            return
        self._execute(call.body)
        if len(known) == _RECALLED_CALLS:
            known.clear()
        if names:
            known[before] = tuple(values[name] for name in names)


class _Primitive(NamedTuple):
    names: tuple[str, ...]
    known: dict[tuple[int, ...], tuple[int, ...]]


def _names_used(body: ir.Body) -> tuple[str, ...]:
    """Name all that a body reads or writes; or nothing, if it has any other effect."""
    statements = list(ir.walk(body))
    if any(isinstance(statement, ir.Send | ir.Blocks | ir.Call) for statement in statements):
        return ()
    used = nodes(bits for s in statements for bits in (*ir.read_by(s), *ir.written_by(s)))
    return tuple(f"{node.op} {node.name}" for node in used if node.name)
