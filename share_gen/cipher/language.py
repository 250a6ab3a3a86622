"""The statements of a description. docs/cipher-language.md explains them.

A description runs once, on symbols. So each loop here runs its body once, and records it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sharesmith._base.errors import InputError, require_integer
from sharesmith._share_gen import catalogue
from sharesmith._share_gen.cipher.bits import Bits, columns, concat, constant, lookup
from sharesmith._share_gen.cipher.declaration import (
    Cipher,
    aead,
    block_cipher,
    hash_function,
    permutation,
)
from sharesmith._share_gen.cipher.expressions import source
from sharesmith._share_gen.cipher.program import Call, Rounds, Substitute, When, While
from sharesmith._share_gen.cipher.recorder import Recorder
from sharesmith._share_gen.table_text.reader import make_sbox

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


@dataclass(frozen=True)
class Round:
    """The number of the running round, from 0."""

    count: int
    _counter: Bits

    def pick(self, values: Iterable[int], width: int) -> Bits:
        """Return this round's entry of a list of constants."""
        entries = list(values)
        if len(entries) != self.count:
            raise InputError(f"{self.count} rounds need as many constants, not {len(entries)}.")
        return lookup(entries, self._counter, width)

    def among(self, numbers: Iterable[int]) -> Bits:
        """Return one bit that says whether this round is one of these."""
        chosen = set(numbers)
        return self.pick((int(number in chosen) for number in range(self.count)), 1)

    @property
    def last(self) -> Bits:
        return self.among([self.count - 1])


def rounds(count: int) -> Iterator[Round]:
    """Repeat the body of a `for` loop, with one copy of its hardware and code."""
    recorder = Recorder.active()
    require_integer("The number of rounds", count, 1, MAX_ROUNDS)
    name = f"round{recorder.loop_depth}"
    counter = source("counter", name, max(1, (count - 1).bit_length()))
    recorder.loop_depth += 1
    with recorder.nested(loop=True, local=[counter]) as inner:
        yield Round(count, counter)
    recorder.loop_depth -= 1
    recorder.scope.known |= inner.known
    recorder.add(Rounds(count, name, inner.body))


def pause() -> None:
    """End a core's clock cycle, so that equal statements before and after it can share gates."""
    for _ in rounds(1):
        pass


def repeat_while(condition: Callable[[], Bits]) -> Iterator[None]:
    """Repeat the body of a `for` loop as long as a public bit is set."""
    recorder = Recorder.active()
    bit = _condition(condition())
    with recorder.nested(loop=True) as inner:
        yield
    recorder.add(While(bit, inner.body))


@contextmanager
def when(condition: Bits) -> Iterator[None]:
    """Run the body of a `with` only if a public bit is set."""
    recorder = Recorder.active()
    bit = _condition(condition)
    with recorder.nested() as inner:
        yield
    recorder.add(When(bit, inner.body))
    recorder.scope.after_when = inner.known


@contextmanager
def otherwise() -> Iterator[None]:
    """Run the body of a `with` only if that of the `when` just before it did not run."""
    recorder = Recorder.active()
    with recorder.nested() as inner:
        yield
    recorder.add_otherwise(inner)


@contextmanager
def primitive(name: str) -> Iterator[None]:
    """Mark one call of the block cipher or permutation, for costs and capture windows."""
    recorder = Recorder.active()
    with recorder.nested() as inner:
        yield
    recorder.scope.known |= inner.known
    recorder.add(Call(str(name), inner.body))


def _condition(condition: Bits) -> Bits:
    bit = Recorder.active().read(condition)
    if len(bit) != 1:
        raise InputError(f"A condition is one bit, not {len(bit)}.")
    return bit
