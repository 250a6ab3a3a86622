"""The part of a lifted call that some of its words are computed from."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from sharesmith._masked_c.lift.lifted_call import LiftedCall
from sharesmith._masked_c.lift.words import BITWISE, Op, Taint


class WordCone:
    """Words are numbered anew, so two calls that compute the same words have the same `key`.

    `sharings` has the input columns of the shares of each secret word, and `outputs` the words of
    the shares of each output word.
    """

    def __init__(self, run: LiftedCall, roots: Iterable[int], outputs: Iterable[Iterable[int]]):
        sums = [list(shares) for shares in outputs]
        positions, words = run.trace.cone([*roots, *(word for shares in sums for word in shares)])
        taints, computed = run.trace.taints[positions], words[:, 0] > Op.INPUT
        self.number: dict[int, int] = {word: at for at, word in enumerate(positions.tolist())}
        self.words: list[list[int]] = words.tolist()
        self.taints: list[int] = taints.tolist()
        self.sharings = secret_columns(run)
        self.outputs = [[self.number[word] for word in shares] for shares in sums]
        self.is_bitwise = bool(np.isin(words[computed, 0], BITWISE).all())
        self.key = words.tobytes(), taints.tobytes(), repr((self.sharings, self.outputs))

    def is_sensitive(self, word: int) -> bool:
        """Whether a word is computed from a share or from a random word."""
        return self.taints[word] > Taint.PUBLIC.value

    def is_share_input(self, word: int) -> bool:
        return self.words[word][0] == Op.INPUT and self.taints[word] == Taint.SHARE.value


def secret_columns(run: LiftedCall) -> list[tuple[int, ...]]:
    """List, for each secret word, the input columns of its shares."""
    each = (zip(*run.columns[secret.name], strict=True) for secret in run.call.secrets)
    return [columns for words in each for columns in words]
