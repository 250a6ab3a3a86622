"""The S-box signature of a compiled function, and where its arguments lie when we run it."""

from __future__ import annotations

from dataclasses import dataclass

from sharesmith._base.errors import require_integer
from sharesmith._share_gen.design import Design

MAX_RANDOM_BITS = 4096
STACK_BYTES = 1 << 20


@dataclass(frozen=True)
class Signature:
    """`void function(uint32_t y[shares][bits_out], const uint32_t x[shares][bits_in], rnd)`.

    With `in_place`, the call under study passes one array as both y and x.
    """

    function: str
    shares: int
    bits_in: int
    bits_out: int
    random_bits: int = 0
    in_place: bool = False

    def __post_init__(self) -> None:
        require_integer("shares", self.shares, 1, 8)
        require_integer("bits_in", self.bits_in, 1, 8)
        require_integer("bits_out", self.bits_out, 1, 8)
        require_integer("random_bits", self.random_bits, 0, MAX_RANDOM_BITS)

    @classmethod
    def of(cls, design: Design) -> Signature:
        return cls(design.top, design.shares, design.bits_in, design.bits_out, design.random_bits)


@dataclass(frozen=True)
class Frame:
    """The addresses of one call. The stack grows down from `stack`, to `start`."""

    start: int
    in_place: bool = False

    @property
    def stack(self) -> int:
        return self.start + STACK_BYTES

    @property
    def x(self) -> int:
        return self.stack + 0x1000

    @property
    def y(self) -> int:
        return self.x if self.in_place else self.stack + 0x2000

    @property
    def rnd(self) -> int:
        return self.stack + 0x3000

    @property
    def caller(self) -> int:
        """The return address."""
        return self.stack + 0x8000

    @property
    def end(self) -> int:
        return self.stack + 0x9000
