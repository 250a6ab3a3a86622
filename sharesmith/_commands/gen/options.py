"""The options that shape a design, for `gen`, `run` and `compare`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.options import Options, flag, require_seed
from sharesmith._share_gen.threshold.derive import SHARE_COUNTS
from sharesmith._share_gen.threshold.tradeoff import OBJECTIVES

FOR_SBOXES = ("guards", "bits_out", "base")
FOR_CIPHERS = ("key", "interface", "unroll", "clock_gating", "hold", "plaintext")


@dataclass(frozen=True)
class DesignOptions(Options):
    shares: int = 3
    optimize: str = "random"
    name: str | None = None
    seed: int = 0
    guards: bool = False
    bits_out: int | None = None
    base: int | None = None
    key: str = "shared"
    interface: str = "handshake"
    unroll: int = 1
    clock_gating: bool = False
    hold: int | None = None
    plaintext: str | None = None

    def checked(self) -> Self:
        shares = require_integer("--shares", self.shares, 1, max(SHARE_COUNTS))
        require_choice("--shares", shares, SHARE_COUNTS)
        require_choice("--optimize", self.optimize, OBJECTIVES)
        return replace(self, shares=shares, seed=require_seed(self.seed))

    def refuse(self, names: Iterable[str], purpose: str, hint: str = "") -> None:
        for name in filter(self.given().__contains__, names):
            raise InputError(f"{flag(name)} is for {purpose}. Leave it out.{hint}")
