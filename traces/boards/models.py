"""The ChipWhisperer scopes, as data."""

from __future__ import annotations

from dataclasses import dataclass

VENDOR_ID = 0x2B3E
DEFAULT_GAIN_DB = 25.0
EMULATED_SERIAL = "EMULATED"
"""How the serial number of an emulated device starts. A real one's is hexadecimal."""


@dataclass(frozen=True)
class ScopeModel:
    """`gains` is the amplifier's range in dB, if any; `segment_samples` is 0 without segments."""

    name: str
    product_id: int
    bits: int
    max_samples: int
    samples_per_cycle: int
    gains: tuple[float, float] | None
    segment_samples: int = 0

    @property
    def has_fpga(self) -> bool:
        """Without one, a scope can neither delay its capture nor time the trigger."""
        return self.name != "Nano"

    @property
    def is_husky(self) -> bool:
        return self.segment_samples > 0


SCOPES = {
    model.name: model
    for model in (
        ScopeModel("Nano", 0xACE0, 8, 100_000, 1, None),
        ScopeModel("Lite", 0xACE2, 10, 24_400, 4, (-6.5, 55.0)),
        ScopeModel("Pro", 0xACE3, 10, 96_000, 4, (-6.5, 55.0)),
        ScopeModel("Husky", 0xACE5, 12, 131_070, 4, (-15.0, 65.0), 98_352),
        ScopeModel("Husky Plus", 0xACE6, 12, 327_828, 4, (-15.0, 65.0), 98_352),
    )
}


def model_of(product_id: int) -> ScopeModel | None:
    return next((model for model in SCOPES.values() if model.product_id == product_id), None)
