"""Keeps a recorded program to what the description's Python means.

A body is recorded once, but stands for any number of passes, or for none. That is right if it
leaves the description's Python state as it found it, by induction over the passes and branches.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from inspect import CO_GENERATOR
from types import FrameType
from typing import Any, Generic, Self, TypeVar

from sharesmith._share_gen.cipher.language.bits import Bits
from sharesmith._share_gen.cipher.language.refusal import MeaningError, Place, Unroll
from sharesmith._share_gen.cipher.language.round_number import AnyRound, KnownRound, Round
from sharesmith._share_gen.cipher.recording.bytecode import flow_of
from sharesmith._share_gen.cipher.recording.recorder import Recorder, Scope, canonical
from sharesmith._share_gen.cipher.recording.snapshot import UNBOUND, Parts, Symbol
from sharesmith._share_gen.cipher.recording.watch import Moment, Watch

Item = TypeVar("Item")
_USE_A_STATE = "Keep what changes in a state(), and change it with .set(), ^= or swap()."


class BlockSymbol(Symbol):
    """A block. Once its loop is `over`, it only names the flags of the latest loop."""

    over = False


class Loop(Symbol, Generic[Item]):
    """What a description's `for` iterates over. It notes whether anything came between them."""

    def __init__(self, passes: Callable[[Loop[Item]], Iterator[Item]]) -> None:
        self._passes = passes(self)
        self._started = self._ended = self.direct = self.shared = False

    def __iter__(self) -> Self:
        caller = sys._getframe(1)
        self.direct = flow_of(caller.f_code).starts_for(caller.f_lasti)
        self.shared = self._started
        return self

    def __next__(self) -> Item:
        if self._ended:
            Recorder.active().refuse("This loop has already run. Start a new one in the 'for'.")
        self._started = True
        try:
            return next(self._passes)
        except StopIteration:
            self._ended = True
            raise


def same_in_each_pass(old: Any, new: Any) -> bool:
    """Each pass has a block and a round's number of its own, which no other pass can read."""
    if type(old) is Bits:
        return old.wires == new.wires or canonical(old).wires == canonical(new).wires
    if type(old) is KnownRound:
        return (int(old), old.count) == (int(new), new.count)
    return old is not UNBOUND and getattr(old, "count", 0) == getattr(new, "count", 0)


def _same_if_skipped(old: Any, new: Any) -> bool:
    if issubclass(type(new), BlockSymbol):
        return bool(new.over and (old is UNBOUND or old.over))
    return type(old) is Bits and old.wires == new.wires


def round_passes(
    loop: Loop[Round], place: Place, count: int, name: str, width: int, recorded: list[Scope]
) -> Iterator[Round]:
    """Run passes until the Python state repeats. They must all record the same, or be unrolled."""
    recorder = Recorder.active()
    watch = _watch(recorder)
    # Only a plain `for` shows all its state. Anything else gets every pass.
    plain = loop.direct and watch is not None and _is_plain_for(watch)
    before = None

    def needs_number() -> Any:
        recorder.fail(Unroll(place, "uses the round's number as a Python integer"))

    for number in range(count if watch else 1):
        counter = recorder.fresh("counter", name, width)
        with recorder.another_pass(recorded, place, [counter], unrolls=True):
            round_ = AnyRound(count, counter, needs_number)
            yield round_
        if watch is None:
            return
        refuse_identity_test(recorder, round_)
        if recorded[-1].body != recorded[0].body:
            recorder.fail(Unroll(place, f"records other statements in round {number} than in 0"))
        plain = plain and not loop.shared and not watch.has_moved(recorder.frames())
        if plain and number + 1 < count:
            after = _moment(recorder, watch)
            if before and watch.change(before, after, same_in_each_pass) is None:
                return
            before = after


def refuse_identity_test(recorder: Recorder, round_: Round) -> None:
    """No object can answer `is` for itself, so this is read from the code."""
    for frame in recorder.frames():
        for name, line in flow_of(frame.f_code).tested_with_is.items():
            if frame.f_locals.get(name) is round_:
                cause = f"'is' cannot compare a round's number. Write '{name} == 0', or among()."
                recorder.fail(MeaningError(Place.of(frame)._replace(line=line), cause))


def open_passes(
    loop: Loop[Any],
    start: Callable[[], tuple[Item, Iterable[Bits], Callable[[], None]]],
    recorded: list[Scope],
    roots: Parts,
    *,
    may_skip: bool,
) -> Iterator[Item]:
    """Record a loop whose length the input sets. Its second pass must repeat the first in all.

    `start` gives a pass's item, the inputs that only it can read, and what it records first.
    """
    recorder = Recorder.active()
    place, watch = recorder.place(), _watch(recorder, roots)
    if watch and not watch.in_for_statement():
        recorder.fail(MeaningError(place, "Only a 'for' statement can run this loop."))
    if watch and not (loop.direct and _is_plain_for(watch)):
        watch.hold_wrappers(loop)
    moments = [_moment(recorder, watch)] if watch else []
    for _ in range(2 if watch else 1):
        item, local, prologue = start()
        with recorder.another_pass(recorded, place, local):
            prologue()
            yield item
        if isinstance(item, BlockSymbol):
            item.over = True
        if watch is None:
            return
        if loop.shared or watch.has_moved(recorder.frames()):
            recorder.fail(MeaningError(place, "Only one 'for' statement can run this loop."))
        moments.append(_moment(recorder, watch))
    assert watch
    changed = watch.change(moments[1], moments[2], same_in_each_pass)
    if may_skip or recorded[0].body != recorded[1].body:
        changed = changed or watch.change(moments[0], moments[2], _same_if_skipped)
    if changed or recorded[0].body != recorded[1].body:
        what = changed or "differs in its second pass"
        cause = f"This loop {what}, but one recorded pass stands for any number of them."
        recorder.fail(MeaningError(place, f"{cause} {_USE_A_STATE}"))


@contextmanager
def branch() -> Iterator[Scope]:
    """Record a body that Python always runs, and the cipher only sometimes."""
    recorder = Recorder.active()
    place, watch = recorder.place(), _watch(recorder)
    if watch and any(map(_is_generator, watch.frames)):
        watch.hold_wrappers()
    before = _moment(recorder, watch) if watch else None
    with recorder.nested(place) as inner:
        yield inner
    if watch is None or before is None:
        return
    if not watch.ends_with_statement(recorder.frames()):
        cause = (
            "'break', 'continue', 'return' and 'yield' cannot leave a branch of the cipher. Put "
            "what they would skip under 'with otherwise():'."
        )
        recorder.fail(MeaningError(place, cause))
    if changed := watch.change(before, _moment(recorder, watch), _same_if_skipped):
        cause = f"This branch {changed}, whether the cipher takes it or not."
        recorder.fail(MeaningError(place, f"{cause} {_USE_A_STATE}"))


def _watch(recorder: Recorder, roots: Iterable[tuple[str, object]] = ()) -> Watch | None:
    return Watch(recorder.frames(), [*roots, *recorder.roots]) if recorder.checked else None


def _moment(recorder: Recorder, watch: Watch) -> Moment:
    moment = watch.moment()
    recorder.cached_code |= moment.objects.cached_code
    return moment


def _is_plain_for(watch: Watch) -> bool:
    return watch.in_for_statement() and not _is_generator(watch.frames[0])


def _is_generator(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & CO_GENERATOR)
