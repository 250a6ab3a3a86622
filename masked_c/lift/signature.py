"""The S-box signature of a compiled function, and where its arguments lie when we run it."""

from __future__ import annotations

from dataclasses import dataclass

from sharesmith._masked_c.lift.frame import STACK_BYTES as STACK_BYTES
from sharesmith._masked_c.setup.sbox import Signature as Signature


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
