"""The statements of a description. docs/reference/cipher-language.md explains them.

A description runs on symbols, and each loop and branch here records its body once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from sharesmith._base.errors import InputError, require_integer
from sharesmith._share_gen.cipher.language.bits import Bits, columns, concat, constant, lookup
from sharesmith._share_gen.cipher.language.declaration import (
    Cipher,
    aead,
    block_cipher,
    hash_function,
    permutation,
)
from sharesmith._share_gen.cipher.language.refusal import Place
from sharesmith._share_gen.cipher.language.round_number import KnownRound, Round, counter_width
from sharesmith._share_gen.cipher.program import Call, Rounds, Substitute, When, While
from sharesmith._share_gen.cipher.recording import meaning
from sharesmith._share_gen.cipher.recording.recorder import Recorder, Scope
from sharesmith._share_gen.sbox import catalogue
from sharesmith._share_gen.sbox.table import make_sbox

__all__ = [
    "Bits",
    "Cipher",
    "Round",
    "aead",
    "block_cipher",
    "columns",
    "concat",
    "constant",
    "hash_function",
    "key_state",
    "lookup",
    "otherwise",
    "pause",
    "permutation",
    "primitive",
    "repeat_while",
    "rounds",
    "state",
    "substitute",
    "when",
]
MAX_ROUNDS = 4096


def state(name: str, width: int) -> Bits:
    """Return a register. The same name gives the same register, in every operation."""
    return Recorder.active().register(name, width)


def key_state(name: str, width: int) -> Bits:
    """Return a register of the key schedule, which instruction counts can leave out."""
    return Recorder.active().register(name, width, schedule=True)


def substitute(table: str | Sequence[int], cells: Iterable[Bits]) -> None:
    """Send each cell through an S-box, in place: a built-in name, or the entries."""
    recorder = Recorder.active()
    box = catalogue.lookup(table) if isinstance(table, str) else make_sbox("sbox", table, None)
    views = tuple(map(recorder.read, cells))
    if not views or box.bits_out > box.bits_in or {len(view) for view in views} != {box.bits_in}:
        raise InputError(
            f"This S-box maps {box.bits_in} bits to {box.bits_out}. It needs a list of cells of "
            f"{box.bits_in} bits, such as x.split({box.bits_in}), that its output fits in."
        )
    recorder.add(Substitute(box.table, views))


def rounds(count: int) -> Iterator[Round]:
    """Repeat the body of a `for` loop, with one copy of its hardware and code if one can serve."""
    place = Recorder.active().place()
    count = require_integer("The number of rounds", count, 1, MAX_ROUNDS)
    if place in Recorder.active().unrolled:
        return _unrolled_rounds(count)
    return meaning.Loop(partial(_recorded_rounds, count, place))


def _unrolled_rounds(count: int) -> Iterator[Round]:
    for number in range(count):
        Recorder.active().count_pass()
        round_ = KnownRound(number, count)
        yield round_
        meaning.refuse_identity_test(Recorder.active(), round_)


def _recorded_rounds(count: int, place: Place, loop: meaning.Loop[Round]) -> Iterator[Round]:
    recorder = Recorder.active()
    name = f"round{recorder.loop_depth}"
    recorded: list[Scope] = []
    recorder.loop_depth += 1
    yield from meaning.round_passes(loop, place, count, name, counter_width(count), recorded)
    recorder.loop_depth -= 1
    recorder.scope.known |= recorded[0].known
    recorder.add(Rounds(count, name, recorded[0].body))


def pause() -> None:
    """End a core's clock cycle, so that equal statements before and after it can share gates."""
    recorder = Recorder.active()
    recorder.add(Rounds(1, f"round{recorder.loop_depth}", ()))


def repeat_while(condition: Callable[[], Bits]) -> Iterator[None]:
    """Repeat the body of a `for` loop as long as a public bit is set."""
    return meaning.Loop(partial(_repeat_while, condition))


def _repeat_while(condition: Callable[[], Bits], loop: meaning.Loop[None]) -> Iterator[None]:
    recorder = Recorder.active()
    bits: list[Bits] = []
    recorded: list[Scope] = []

    def test() -> None:
        before = len(recorder.scope.statements)
        bits.append(_condition(condition()))
        if bits[-1] != bits[0] or len(recorder.scope.statements) > before:
            recorder.refuse(
                "The condition of repeat_while must give the same bit each time, and change "
                "nothing. Keep what changes in a state(), and change it in the loop."
            )

    roots = [("condition", condition)]
    yield from meaning.open_passes(loop, lambda: (None, [], test), recorded, roots, may_skip=True)
    recorder.add(While(bits[0], recorded[0].body))


@contextmanager
def when(condition: Bits) -> Iterator[None]:
    """Run the body of a `with` only if a public bit is set."""
    recorder = Recorder.active()
    bit = _condition(condition)
    with meaning.branch() as inner:
        yield
    recorder.add(When(bit, inner.body))
    recorder.scope.after_when = inner.known


@contextmanager
def otherwise() -> Iterator[None]:
    """Run the body of a `with` only if that of the `when` just before it did not run."""
    recorder = Recorder.active()
    with meaning.branch() as inner:
        yield
    recorder.add_otherwise(inner)


@contextmanager
def primitive(name: str) -> Iterator[None]:
    """Mark one call of the block cipher or permutation, for costs and capture windows."""
    recorder = Recorder.active()
    with recorder.nested(recorder.place()) as inner:
        yield
    recorder.scope.known |= inner.known
    recorder.add(Call(str(name), inner.body))


def _condition(condition: Bits) -> Bits:
    bit = Recorder.active().read(condition)
    if len(bit) != 1:
        raise InputError(f"A condition is one bit, not {len(bit)}.")
    return bit
