"""Somebody's firmware with its set-up, which stands in for a design."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from sharesmith._masked_c.firmware.image import ImageFile
from sharesmith._share_gen.design import Design
from sharesmith._traces.campaign.firmware_setup import (
    SECRET,
    SIMPLESERIAL_AES,
    FirmwareSetup,
    read_firmware_setup,
)

ON_TARGET = "on-target"
"""In place of a file: the firmware that the board already holds."""


@dataclass(frozen=True)
class UserFirmware(Design):
    """Without an `image` it is on the target, and without a `setup_file` simpleserial-aes."""

    image: ImageFile | None
    setup_file: Path | None
    setup: FirmwareSetup = field(compare=False, repr=False)

    @classmethod
    def of(cls, file: Path | None, setup_file: Path | None) -> Self:
        image = None if file is None else ImageFile.read(file)
        setup = SIMPLESERIAL_AES if setup_file is None else read_firmware_setup(setup_file)
        shares = max(setup.fields[name].shares for name in setup.names(SECRET))
        folder, name = (Path(), ON_TARGET) if file is None else (file.parent, file.name)
        return cls(folder, name, name, shares, (), (), (), image, setup_file, setup)

    @property
    def caveat(self) -> str | None:
        return None if self.setup.cipher else "replies held to no cipher"

    @property
    def source_files(self) -> tuple[Path, ...]:
        return tuple(filter(None, (self.image.path if self.image else None, self.setup_file)))
