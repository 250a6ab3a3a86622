"""The masked nonlinear layers of one operation, in the order in which every target runs them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.model import Model, Request
from sharesmith._share_gen.cipher.program import (
    AndInto,
    Blocks,
    Body,
    Call,
    Program,
    Rounds,
    Send,
    Statement,
    Substitute,
)
from sharesmith._share_gen.cipher.secrecy import Secrecy


class LayerRun(NamedTuple):
    """`section` is odd inside a call of the primitive, and goes up as each call starts and ends.

    Layers in one pass of a loop have the same `round`.
    """

    section: int
    round: int


@dataclass(frozen=True)
class Placement:
    """A trace covers the layers in `shown`, and the linear work on both sides of them.

    The control is judged on the layers in `judged`. The window has `rounds` rounds.
    """

    layers: tuple[LayerRun, ...]
    shown: range
    judged: range
    rounds: int

    @property
    def round_numbers(self) -> tuple[int, ...]:
        """Each layer's round, counted over the whole operation from 1."""
        rounds = dict.fromkeys(layer.round for layer in self.layers)
        numbers = {found: number for number, found in enumerate(rounds, 1)}
        return tuple(numbers[layer.round] for layer in self.layers)


def place_window(
    program: Program,
    requests: Mapping[str, Sequence[Request]],
    *,
    plain_key: bool,
    final: bool,
    rounds: int,
) -> Placement:
    """`requests` has, for each varied input ("key" or "message"), some that differ in it alone."""
    log = _Log(program, Secrecy(program, ["message"] if plain_key else ["message", "key"]))
    reach = []
    for unlike in requests.values():
        results = list(zip(*map(log.layer_results, unlike), strict=True))
        end = log.before_output if final else len(results)
        reach.append([index for index in range(end) if len(set(results[index])) > 1])
    layers = tuple(log.layers)
    reached = sorted(set().union(*reach))
    if not reached:
        raise InputError(
            f"In {program.cipher.name}, the {' or the '.join(requests)} reaches no nonlinear "
            "layer, so no control could leak there. Vary another input."
        )
    if final:
        chosen, count = _rounds_of(layers, reached, slice(-rounds, None))
        return Placement(layers, range(chosen[0], end), range(chosen[0], end), count)
    chosen, count = _rounds_of(layers, reached, slice(rounds))
    # An input that reaches no layer may be read at any time, so the window then runs to the end.
    stop = max(_rounds_of(layers, own, slice(rounds))[0][-1] + 1 if own else end for own in reach)
    shown = range(0 if "key" in requests else log.before_message, stop)
    return Placement(layers, shown, range(reached[0], chosen[-1] + 1), count)


def _rounds_of(
    layers: Sequence[LayerRun], reached: Sequence[int], wanted: slice
) -> tuple[list[int], int]:
    """Return the reached layers that lie in some of their rounds, and how many rounds that is."""
    # The tag comparison has loops too, but its passes are no rounds.
    counted = [index for index in reached if layers[index].section % 2] or reached
    numbers = sorted({layers[index].round for index in counted})[wanted]
    return [index for index in counted if layers[index].round in numbers], len(numbers)


class _Log(Model):
    """Counts the layers before the message is first taken, and before the last output.

    Where there is a tag or a verdict, that is the last output.
    """

    def __init__(self, program: Program, secrecy: Secrecy) -> None:
        super().__init__(program)
        statements = list(program.statements())
        self._masked = {id(found) for found in statements if _is_masked(found, secrecy)}
        self._calls = {id(found.body) for found in statements if isinstance(found, Call)}
        self._loops = {id(found.body) for found in statements if isinstance(found, Rounds)}

    def layer_results(self, request: Request) -> list[int]:
        self.layers: list[LayerRun] = []
        self._results: list[int] = []
        self._before: dict[str, int] = {}
        self._section = self._round = 0
        self.transcript(request)
        return self._results

    @property
    def before_message(self) -> int:
        return self._before.get("message", 0)

    @property
    def before_output(self) -> int:
        return self._before.get("tag", len(self._results))

    def _execute(self, body: Body) -> None:
        is_call = id(body) in self._calls and not self._section % 2
        is_round = is_call or id(body) in self._loops
        self._section, self._round = self._section + is_call, self._round + is_round
        super()._execute(body)
        self._section, self._round = self._section + is_call, self._round + is_round

    def _blocks(self, loop: Blocks) -> None:
        self._before.setdefault(loop.stream, len(self._results))
        super()._blocks(loop)

    def _evaluate(self, statement: Statement) -> int:
        result = super()._evaluate(statement)
        if id(statement) in self._masked:
            self._results.append(result)
            self.layers.append(LayerRun(self._section, self._round))
        elif isinstance(statement, Send) and statement.kind != "data":
            self._before["tag"] = len(self._results)
        return result


def _is_masked(statement: Statement, secrecy: Secrecy) -> bool:
    if isinstance(statement, AndInto):
        return all(secrecy.of(statement.first)) and all(secrecy.of(statement.second))
    return isinstance(statement, Substitute) and any(secrecy.of(c)[0] for c in statement.cells)
