"""Somebody's ELF file with its set-up file, which stands in for a design."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from sharesmith._masked_c.lift.call import Call
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.setup.files import read_call
from sharesmith._share_gen.design import Design


@dataclass(frozen=True)
class UserCode(Design):
    """It is taken as it was linked, and has no sources."""

    setup_file: Path
    elf: Image = field(compare=False, repr=False)
    call: Call = field(compare=False, repr=False)

    @classmethod
    def of(cls, path: Path, setup_file: Path) -> Self:
        call = read_call(setup_file, image := Image(path)).call
        name, shares = call.function, max(secret.shares for secret in call.secrets)
        return cls(path.parent, name, name, shares, (), (), (), setup_file, image, call)

    @property
    def has_c(self) -> bool:
        return True

    @property
    def source_files(self) -> tuple[Path, ...]:
        return self.elf.path, self.setup_file
