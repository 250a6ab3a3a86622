"""The step functions of Jean and Nikolić: a ring of words, some of which pass an AES round."""

from __future__ import annotations

from collections.abc import Sequence

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Cipher,
    concat,
    permutation,
    primitive,
    rounds,
    state,
    when,
)
from sharesmith._share_gen.ciphers import aes


def aes_round_step(
    name: str,
    *,
    words: int,
    aes_rounds: Sequence[int],
    feed_forward: Sequence[int],
    message: Sequence[int | None],
) -> Cipher:
    """Declare one step. Its input is the state and then the message, and its output the state.

    New word t is old word t - 1, through an AES round if t is in `aes_rounds`, plus old word t if
    t is in `feed_forward`, plus the message word `message[t]` unless that is None.
    """
    used = sorted({number for number in message if number is not None})
    if words < 2 or len(message) != words or used != list(range(len(used))):
        raise InputError(
            "A step has two or more words, and 'message' one entry for each: None, or the number "
            "of a message word. Those numbers start at 0 and have no gaps."
        )
    if not aes_rounds or not {*aes_rounds, *feed_forward} <= set(range(words)):
        raise InputError(
            f"'aes_rounds' lists one or more words from 0 to {words - 1}, "
            "and 'feed_forward' any number of them."
        )

    def step(op: Operation) -> None:
        x, word = state("x", 128 * words), state("word", 128)
        x.set(op.block[: len(x)])
        word.set(x[-128:])
        with primitive("step"):
            for r in rounds(words):
                with when(r.among(aes_rounds)):
                    aes.keyless_round(word)
                with when(r.among(feed_forward)):
                    word ^= x[:128]
                for number, added in enumerate(op.block[len(x) :].split(128)):
                    with when(r.among(t for t in range(words) if message[t] == number)):
                        word ^= added
                concat(x, word).set(concat(x, word).ror(128))
        op.send(x)

    return permutation(name, step, block_bytes=16 * (words + len(used)), output_bytes=16 * words)


CIPHERS = [
    aes_round_step(
        "jean-nikolic-fig11",
        words=12,
        aes_rounds=[1, 2, 4, 5, 7, 8],
        feed_forward=[2, 5, 8],
        message=[0, 0, 0, 1, 1, 1, 2, 2, 2, 0, 1, 2],
    )
]
