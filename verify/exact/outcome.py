"""What the exact methods are given, and what they answer."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from sharesmith._base.errors import InputError, require_integer
from sharesmith._base.tools import usable_cores

Notion = Literal["probing", "ni", "sni", "pini", "uniform"]
Model = Literal["standard", "glitch", "transition"]
NOTIONS: tuple[Notion, ...] = ("probing", "ni", "sni", "pini", "uniform")
MODELS: tuple[Model, ...] = ("standard", "glitch", "transition")

DEFAULT_MEMORY = 2 << 30


@dataclass(frozen=True)
class Limits:
    """Budgets for one call, in seconds and bytes. Past either, the answer is no decision.

    By default there is no time limit, 2 GiB of memory, and every core that the process may use.
    """

    timeout: float | None = None
    memory: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        timeout: object = self.timeout
        if timeout is not None and (
            isinstance(timeout, bool)
            or not isinstance(timeout, Real)
            or not 0 < float(timeout) < math.inf
        ):
            raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}.")
        if self.memory is not None:
            require_integer("memory, in bytes,", self.memory, 1, 1 << 60)
        if self.threads is not None:
            require_integer("threads", self.threads, 1, 1024)

    @property
    def memory_bytes(self) -> int:
        return int(self.memory or DEFAULT_MEMORY)

    @property
    def thread_count(self) -> int:
        return int(self.threads or usable_cores())


@dataclass(frozen=True)
class Counterexample:
    """Why a notion fails. Wires are node numbers; a field that does not apply is empty.

    - `probes`: the probed wires, of which `output_probes` count as output probes. For uniformity,
      output shares that are not uniform; for a function, the shares of a wrong output bit.
    - `observed`: all that the probes see. `leaking`: a small part of it that is enough to fail.
    - `secrets`: assignments, each with a bit for every secret. Probing gives two that `leaking`
      tells apart; uniformity and function give the one on which they fail.
    - `shares`: for NI, SNI and PINI, the input shares that a simulator needs. For probing, the
      input shares that reach `leaking`.
    - `inputs`: (node, bit) for each public input. For a function also for each share and random
      bit, where a failing sharing was found.
    - `observation`: the index of the failing set, from `Prover.independent`.
    - `reason`: the failure in a sentence.
    """

    probes: tuple[int, ...] = ()
    observed: tuple[int, ...] = ()
    secrets: tuple[tuple[int, ...], ...] = ()
    observation: int | None = None
    leaking: tuple[int, ...] = ()
    shares: tuple[int, ...] = ()
    output_probes: tuple[int, ...] = ()
    inputs: tuple[tuple[int, int], ...] = ()
    reason: str = ""


@dataclass(frozen=True)
class Outcome:
    """`holds` is None for no decision. `argument` says which methods decided, or why none did.

    `highest_order` is the highest order that was proved, up to the one asked for; it is None for
    uniformity and function, which have no order.
    """

    holds: bool | None
    argument: str
    highest_order: int | None = None
    counterexample: Counterexample | None = None
