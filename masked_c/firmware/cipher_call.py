"""Where the firmware keeps the arguments and the results of a cipher's operation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from sharesmith._masked_c.lift.operation import Operation


@dataclass(frozen=True)
class CipherCall:
    """`varied` is "key" or "in"; the other of the two is the same in both classes.

    With `both_vary` it is fixed or random too. The callback's pool has `pool_words`.
    """

    operation: Operation
    varied: str
    pool_words: int = 0
    both_vary: bool = False

    @property
    def other(self) -> str:
        return "in" if self.varied == "key" else "key"

    def words(self, name: str) -> int:
        """Return the size of one share of "key", "in", "out", "nonce" or "tag"."""
        size: int = getattr(self.operation, f"{name}_bytes")
        return -(-size // 4)

    def shares(self, name: str) -> int:
        return self.operation.key_shares if name == "key" else self.operation.shares

    @cached_property
    def inputs(self) -> dict[str, range]:
        """The words of `sharesmith_inputs`. The board draws those before "fixed" for each trace.

        "fixed" and "constant" are the unshared values of the varied input and of the other.
        """
        sizes = {name: self.shares(name) * self.words(name) for name in (self.varied, self.other)}
        sizes |= {"pool": self.pool_words, "fixed": self.words(self.varied)}
        sizes |= {"constant": self.words(self.other)}
        sizes |= {name: self.words(name) for name in ("nonce", "tag")}
        ends = zip(sizes, accumulate(sizes.values()), strict=True)
        return {name: range(end - sizes[name], end) for name, end in ends}

    @property
    def output_words(self) -> int:
        """Each share has the output, then the tag, then what the function returned or 0."""
        return self.words("out") + self.words("tag") + 1

    @property
    def macros(self) -> dict[str, int | str]:
        return {
            "CIPHER": 1,
            "DESIGN_FUNCTION": self.operation.function,
            "SHARES": self.operation.shares,
            "IN_WORDS": self.words(self.varied),
            "OTHER_WORDS": self.words(self.other),
            "BOTH_VARY": int(self.both_vary),
            "OUT_WORDS": self.output_words,
            "DATA_WORDS": self.words("out"),
            "BLOCK_BYTES": self.operation.in_bytes,
            "INPUT_WORDS": self.inputs["tag"].stop,
            **{f"AT_{name.upper()}": span.start for name, span in self.inputs.items()},
        }
