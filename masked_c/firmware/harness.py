"""Where the firmware keeps the arguments and the results of the call that it measures."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from sharesmith._masked_c.lift.call import Buffer, Call
from sharesmith._masked_c.lift.lifted_call import LiftedCall

Macros = dict[str, int | str]


@dataclass(frozen=True)
class Harness:
    """For a call on arrays, as data/firmware/sbox_call.h makes it.

    The input called `varied` is fixed or random. A random callback copies from a pool, which has
    `pool_words`.
    """

    call: Call
    varied: str
    pool_words: int = 0

    @cached_property
    def inputs(self) -> dict[str, range]:
        """The words of `sharesmith_inputs`: those of each input buffer, and of the "pool"."""
        sizes = self._input_sizes()
        ends = zip(sizes, accumulate(sizes.values()), strict=True)
        return {name: range(end - sizes[name], end) for name, end in ends}

    @property
    def output_words(self) -> int:
        """Each share of `sharesmith_outputs` has the results, and then the status or 0, if any."""
        return sum(buffer.words for buffer in self.call.results) + self.call.returns_status

    @property
    def macros(self) -> Macros:
        return {
            "DESIGN_FUNCTION": self.call.function,
            "SHARES": self.call.results[0].shares,
            "IN_WORDS": self.call.input(self.varied).words,
            "OUT_WORDS": self.output_words,
            **self._header_macros(),
        }

    def input_places(self, run: LiftedCall) -> list[int]:
        """Return, for each column of a run, its index in `sharesmith_inputs`."""
        names = [*run.columns, "pool"]
        return [place for name in names for place in self.inputs.get(name, ())]

    def output_places(self, run: LiftedCall) -> dict[int, int]:
        """Return the word that a run stores at each index of `sharesmith_outputs`."""
        places, start = dict[int, int](), 0
        for buffer in self.call.results:
            for share, words in enumerate(run.outputs[buffer.name]):
                places |= dict(enumerate(words, share * self.output_words + start))
            start += buffer.words
        return {place: word for place, word in places.items() if word not in run.unwritten}

    def _input_sizes(self) -> dict[str, int]:
        return _sizes(*self.call.inputs)

    def _header_macros(self) -> Macros:
        return {"RANDOM_WORDS": len(self.inputs["rnd"])}


@dataclass(frozen=True)
class CipherHarness(Harness):
    """For a call on a struct, as data/firmware/cipher_call.h makes it.

    `varied` is "key" or "in". The other of the two is the same in both classes, unless
    `both_vary`.
    """

    both_vary: bool = False

    @property
    def other(self) -> str:
        return "in" if self.varied == "key" else "key"

    def _input_sizes(self) -> dict[str, int]:
        """The board draws the words before "fixed" for each trace.

        "fixed" and "constant" are the unshared values of the varied input and of the other.
        """
        varied, other, *public = map(
            self.call.input, (self.varied, self.other, "nonce", "expected_tag")
        )
        unshared = {"fixed": varied.words, "constant": other.words}
        return _sizes(varied, other) | {"pool": self.pool_words} | unshared | _sizes(*public)

    def _header_macros(self) -> Macros:
        return {
            "CIPHER": 1,
            "OTHER_WORDS": self.call.input(self.other).words,
            "BOTH_VARY": int(self.both_vary),
            "DATA_WORDS": self.call.results[0].words,
            "BLOCK_BYTES": self.call.input("in").size,
            "INPUT_WORDS": self.inputs["expected_tag"].stop,
            **{f"AT_{name.upper()}": span.start for name, span in self.inputs.items()},
        }


def _sizes(*buffers: Buffer) -> dict[str, int]:
    return {buffer.name: buffer.shares * buffer.words for buffer in buffers}
