"""What a core owes beside hiding its shares: to erase them, and to hold back unproven plaintext.

Both depend on how far an operation is, so the search carries that `Phase` with each state.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cached_property

from sharesmith._verify.core.netlist import DECRYPT, START
from sharesmith._verify.core.states import Stopped, Where
from sharesmith._verify.core.steps import Cube, Move, Steps
from sharesmith._verify.core.verdict import VERDICT_PORT
from sharesmith._verify.exact.uniform_state import MASKED, ONE, PUBLIC, SECRET, ZERO, Fault, State

_VERDICT_BEAT_BITS, _TOO_LONG_BIT = (0, 1), 1
Bits = tuple[int, ...]


class Phase(Enum):
    POWER_UP = auto()
    IDLE = auto()
    OPEN = auto()
    """The core may send data: it encrypts, does not hold, or has revealed a good verdict."""
    UNJUDGED = auto()
    REJECTED = auto()


class Duties:
    """`watched` has the duties that are checked: any of "erasure" and "release"."""

    def __init__(self, steps: Steps, watched: Iterable[Where]) -> None:
        self._steps, self._core, self.watched = steps, steps.core, frozenset(watched)
        core = self._core
        self._holds = bool(core.verdict_shares)
        self._start, self._decrypt, self._verdict = (
            core.place[core.nets([name])[0]] if name in core.netlist.ports else -1
            for name in (START, DECRYPT, VERDICT_PORT)
        )
        self._reveals: dict[int, bool] = {}
        self._erased: set[int] = set()
        self._outputs: dict[tuple[int, int, Bits], list[int]] = {}
        self._key_erased: set[Cube] = set()

    @cached_property
    def _all_secret(self) -> int:
        return self._steps.states.number(State().with_secrets(len(self._core.cells)))

    def cases(self, phase: Phase, state: int) -> list[Cube]:
        """The public inputs that the next phase depends on. Together they cover every cycle."""
        if phase is Phase.POWER_UP or not (self._holds or self.watched):
            return [()]
        cases: list[Cube] = [()]
        if phase is Phase.IDLE:
            ways: list[Cube] = [((self._decrypt, bit),) for bit in (False, True)]
            starts = [((self._start, True), *way) for way in (ways if self._holds else [()])]
            cases = [((self._start, False),), *starts]
        if not self._holds:
            return cases
        verdicts = (False, True) if self._is_revealing(phase, state) else (False,)
        return [(*case, (self._verdict, bit)) for case in cases for bit in verdicts]

    def follow(self, phase: Phase, before: int, move: Move, after: int) -> Phase:
        """Check one cycle, and return the phase of the next."""
        if not (self._holds or self.watched):
            return Phase.OPEN
        given = dict(move.given)
        if phase is Phase.IDLE and given[self._start]:
            phase = Phase.UNJUDGED if given.get(self._decrypt) else Phase.OPEN
        if "release" in self.watched and phase is not Phase.OPEN:
            self._check_silent(phase, before, move)
        if phase is Phase.UNJUDGED and self._is_revealing(phase, before):
            phase = Phase.OPEN if given.get(self._verdict) else Phase.REJECTED
        if move.erases:
            phase = Phase.IDLE
        if "erasure" in self.watched and phase is Phase.IDLE:
            self._check_erased(move, after)
        return phase

    def _is_revealing(self, phase: Phase, number: int) -> bool:
        if number not in self._reveals:
            shares = self._steps.states[number].select(self._core.verdict_shares)
            self._reveals[number] = any(shares.kinds())
            if self._reveals[number] and not _is_one_sharing(shares):
                del self._reveals[number]
                raise self._verdict_fault("hold neither zeros nor a uniform sharing of one bit")
        if self._reveals[number] and phase is not Phase.UNJUDGED:
            raise self._verdict_fault("unmask a bit outside a decryption, or a second one in it")
        return self._reveals[number]

    def _verdict_fault(self, what: str) -> Stopped:
        nets = [self._core.cells[cell] for cell in self._core.verdict_shares]
        return _broken("verdict", nets, what)

    def _check_silent(self, phase: Phase, number: int, move: Move) -> None:
        # Most cycles show nothing of any state, which takes one question for all of them.
        if not self._shown(self._all_secret, move.cycle, ()):
            return
        if shown := self._shown(number, move.cycle, _VERDICT_BEAT_BITS):
            when = "after a bad verdict" if phase is Phase.REJECTED else "with no good verdict"
            raise _broken("release", shown, f"may carry data {when}")
        if phase is Phase.REJECTED or self._is_revealing(phase, number):
            if shown := self._shown(number, move.cycle, ()):
                raise _broken("release", shown, "may give another verdict than the unmasked bit")
        elif phase is Phase.UNJUDGED and (
            shown := self._shown(number, move.cycle, (_TOO_LONG_BIT,))
        ):
            raise _broken("release", shown, "may accept a tag with no good verdict")

    def _shown(self, number: int, cycle: int, free: Bits) -> list[int]:
        """The output bits that are not zero, but for the `free` ones of each share, if public."""
        if (number, cycle, free) not in self._outputs:
            outputs = self._core.outputs
            width = len(outputs) // len(self._core.ports.shared_outputs[0])
            try:
                kinds = self._steps.outputs(number, cycle, (0, len(outputs))).kinds()
                shown = [
                    place
                    for place, kind in enumerate(kinds)
                    if kind in (MASKED, SECRET) or (kind != ZERO and place % width not in free)
                ]
            except Stopped as stop:
                if stop.fault.kind != "biased":
                    raise
                shown = list(stop.fault.members or range(len(outputs)))
            self._outputs[number, cycle, free] = [outputs[place] for place in shown]
        return self._outputs[number, cycle, free]

    def _check_erased(self, move: Move, after: int) -> None:
        core = self._core
        when = (
            "reset" if move.resets else "the end of an operation" if move.ends else "an idle cycle"
        )
        kept: list[int] = []
        if after not in self._erased:
            # A public value might come from a plain key.
            clean = (ZERO, ONE) if core.ports.plain_key else (ZERO, ONE, PUBLIC)
            kinds = self._steps.states[after].kinds()[: core.flop_count]
            kept = [core.cells[cell] for cell, kind in enumerate(kinds) if kind not in clean]
        if kept := kept or self._key_kept(move):
            raise _broken("erasure", kept, f"may keep a secret or a mask after {when}")
        self._erased.add(after)

    def _key_kept(self, move: Move) -> list[int]:
        """The public flip-flops that a plain key reaches, and that such a move may not zero."""
        core, kept = self._core, list[int]()
        if core.key_flops and move.known not in self._key_erased:
            # The core is idle only after a move that has zeroed them.
            zeros = [(core.place[net], False) for net in core.key_flops if not move.erases]
            wanted = [core.next_of[net] for net in core.key_flops]
            values = core.native.constants([*move.known, *zeros], wanted)
            kept = [
                net for net, bit in zip(core.key_flops, values, strict=True) if bit is not False
            ]
            if not kept:
                self._key_erased.add(move.known)
        return kept


def _is_one_sharing(shares: State) -> bool:
    """Their sum is free of masks, and any but one of them are independent masks.

    So control cannot depend on a mask, and a probe on all of them learns that sum alone.
    """
    cells, free = range(len(shares)), len(shares) - 1
    parts = ([cell for cell in cells if cell != left_out] for left_out in cells)
    return shares.rank(cells) == free and all(shares.rank(part) == free for part in parts)


def _broken(duty: Where, nets: Sequence[int], what: str) -> Stopped:
    return Stopped(Fault("forbidden", members=tuple(nets), reason=what), duty)
