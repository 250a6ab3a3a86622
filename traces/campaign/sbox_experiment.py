"""An experiment on an S-box, whose input is a plaintext XOR a key."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._share_gen.design import Design
from sharesmith._traces.campaign.experiment import Experiment, TableLookup


@dataclass(frozen=True)
class SboxExperiment(Experiment):
    """A value is the S-box's own input, so no target needs the key."""

    design: Design
    key: int | None = None
    fixed: int | None = None
    operation: None = None

    @property
    def input_count(self) -> int:
        return len(self.design.table)

    @property
    def settings(self) -> dict[str, Any]:
        return {"table": self.design.table, "key": self.default_fixed}

    @property
    def default_fixed(self) -> int:
        return self.key or 0

    @property
    def lookup(self) -> TableLookup:
        return TableLookup(self.design.table, self.key)

    def as_typed(self, value: int) -> int:
        return value ^ self.default_fixed

    def stored_data(self, inputs: NDArray[np.uint8]) -> dict[str, NDArray[np.uint8]]:
        return {"plaintext": inputs ^ np.uint8(self.key) if self.key else inputs}
