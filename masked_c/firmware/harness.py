"""Where the firmware keeps the arguments and the results of the call that it measures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from sharesmith._masked_c.lift.call import Buffer, Call, CallResult
from sharesmith._masked_c.lift.lifted_call import LiftedCall
from sharesmith._masked_c.lift.sharing import Words, as_words, shared
from sharesmith._masked_c.setup.record import Example, Reference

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
    def varied_inputs(self) -> list[str]:
        return [self.varied]

    @property
    def shares(self) -> int:
        return self.call.results[0].shares

    @property
    def input_words(self) -> int:
        return sum(map(len, self.inputs.values()))

    @property
    def output_words(self) -> int:
        """Each share of `sharesmith_outputs` has the results, and then the status or 0, if any."""
        return sum(buffer.words for buffer in self.call.results) + self.call.returns_status

    @property
    def macros(self) -> Macros:
        return {
            "DESIGN_FUNCTION": self.call.function,
            "SHARES": self.shares,
            "IN_WORDS": self.call.input(self.varied).words,
            "OUT_WORDS": self.output_words,
            **self._header_macros(),
        }

    def share_inputs(self, values: Mapping[str, bytes], generator: np.random.Generator) -> Words:
        """Return `sharesmith_inputs` for one call. What has no value, given or fixed, is random."""
        values = {**self.call.fixed, **values}
        words = generator.integers(1 << 32, size=self.input_words, dtype=np.uint32)
        for buffer in self.call.inputs:
            if place := self.inputs.get(buffer.name):
                words[place] = shared(values.get(buffer.name), buffer, generator).ravel()
        return words

    def constants(self, fixed_class: Mapping[str, bytes]) -> Words:
        """Return the end of `sharesmith_inputs`, which the board does not draw for each trace."""
        return as_words(b"")

    def difference(self, reference: Reference, example: Example, found: Words) -> str:
        """Say what is wrong with the unshared `sharesmith_outputs`, as a `Reference` does."""
        (result,) = self.call.results
        return reference.difference(example, CallResult({result.name: found.tobytes()}))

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

    @property
    def varied_inputs(self) -> list[str]:
        return [self.varied, self.other] if self.both_vary else [self.varied]

    def constants(self, fixed_class: Mapping[str, bytes]) -> Words:
        values = {**self.call.fixed, **fixed_class}
        names = (self.varied, self.other, "nonce", "expected_tag")
        return np.concatenate([as_words(values[name]) for name in names])

    def expected_outputs(self, example: Example) -> Words:
        """Return the unshared `sharesmith_outputs`. What the call does not write stays 0."""
        results = [example.outputs[out.name].ljust(out.size, b"\0") for out in self.call.results]
        return np.concatenate([*map(as_words, results), np.array([example.status], "<u4")])

    def difference(self, reference: Reference, example: Example, found: Words) -> str:
        if np.array_equal(found, expected := self.expected_outputs(example)):
            return ""
        return (
            f"gives the output, tag and status {found.tobytes().hex():.160}, but the model says "
            f"{expected.tobytes().hex():.160}"
        )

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
            "INPUT_WORDS": self.input_words,
            **{f"AT_{name.upper()}": span.start for name, span in self.inputs.items()},
        }


def _sizes(*buffers: Buffer) -> dict[str, int]:
    return {buffer.name: buffer.shares * buffer.words for buffer in buffers}
