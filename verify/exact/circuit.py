"""The circuit that the exact methods decide: acyclic, with time already unrolled."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Literal

Kind = Literal["share", "random", "public", "gate", "register"]


@dataclass(frozen=True, slots=True)
class Node:
    """One wire, in one cycle.

    - `share`: share `share` of the secret bit `secret`. The shares of a bit are uniform, given it.
    - `random`: a fresh uniform bit.
    - `public`: a bit that the attacker chooses; a notion must hold for each of its values.
    - `gate`: bit k of `truth` is its value when operand i has the value of bit i of k. A gate
      with no operands is a constant. Glitches pass through it from every operand.
    - `register`: the value of its one operand. It stops glitches.

    `before` is the same wire one cycle earlier, which a probe also sees under transitions.
    """

    kind: Kind
    operands: tuple[int, ...] = ()
    truth: int = 0
    secret: int = 0
    share: int = 0
    before: int | None = None
    name: str = ""
    source: str = ""


@dataclass(frozen=True)
class Circuit:
    """Operands are earlier nodes. `outputs` holds nodes by output bit, then by share.

    If `probed` is given, no other node may be probed.
    """

    nodes: tuple[Node, ...]
    outputs: tuple[tuple[int, ...], ...]
    secret_names: tuple[str, ...]
    probed: frozenset[int] | None = None

    def probes(self, node: int) -> bool:
        return self.probed is None or node in self.probed

    @property
    def share_count(self) -> int:
        """The number of shares of the secret bit that has the fewest."""
        counts = Counter(node.secret for node in self.nodes if node.kind == "share")
        return min(counts.values(), default=0)

    @property
    def sharings(self) -> list[list[str]]:
        """The names of the shares of each secret bit."""
        names: list[list[str]] = [[] for _ in self.secret_names]
        for node in sorted(self.nodes, key=lambda node: node.share):
            if node.kind == "share":
                names[node.secret].append(node.name)
        return names
