"""Deals out the bits of a core's `seed` port."""

from __future__ import annotations

from collections.abc import Sequence

from sharesmith._masked_rtl.core.cascade import Slot
from sharesmith._masked_rtl.core.printer import part
from sharesmith._share_gen.cipher.masking import MaskedProgram
from sharesmith._share_gen.cipher.program import Layer, Refresh, SeedGuards


class SeedPlan:
    """Refreshes that are never active together share bits.

    A layer has bits of its own: a probe on one stage also sees the port a cycle earlier, and must
    not find there the pads of the stage before.
    """

    def __init__(self, masked: MaskedProgram, slots: Sequence[Slot], layers: Sequence[Layer]):
        self._spans: dict[Slot | Layer, range] = {}
        self.width = 0
        for slot in slots:
            steps = (step for step in slot.steps if isinstance(step, Refresh | SeedGuards))
            if count := sum(map(masked.fresh_bits, steps)):
                taken = [self._spans[other] for other in slot.together if other in self._spans]
                start = min(
                    at
                    for at in (0, *(span.stop for span in taken))
                    if all(at + count <= span.start or span.stop <= at for span in taken)
                )
                self._take(slot, start, count)
        for layer in layers:
            self._take(layer, self.width, layer.fresh_bits)

    def rows(self, user: Slot | Layer, width: int) -> list[str]:
        """Return a user's bits as Verilog, in pieces of one width."""
        starts = self._spans.get(user, range(0))[::width]
        return [part("seed", self.width, start, width) for start in starts]

    def _take(self, user: Slot | Layer, start: int, count: int) -> None:
        self._spans[user] = range(start, start + count)
        self.width = max(self.width, start + count)
