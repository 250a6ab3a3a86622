"""The interfaces that a core can have. Each module here but `base` names one as `INTERFACE`."""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module

from sharesmith._base.errors import InputError, require_choice
from sharesmith._masked_rtl.emit.interfaces.base import Interface
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.design import MANIFEST, damaged


@cache
def interfaces() -> dict[str, type[Interface]]:
    names = (info.name for info in pkgutil.iter_modules(__path__) if info.name != "base")
    found = (import_module(f"{__name__}.{name}").INTERFACE for name in names)
    return {interface.name: interface for interface in found}


def choose_interface(name: str, cipher: Cipher) -> type[Interface]:
    """Return the interface that `--interface` asks for."""
    require_choice("--interface", name, interfaces())
    if interfaces()[name].only_aead and cipher.family != "aead":
        raise InputError(
            f"--interface {name} is for AEADs, and {cipher.name} is none. Leave it out."
        )
    return interfaces()[name]


def design_interface(design: CipherDesign) -> Interface:
    """Return a design's interface. Its design.json may claim no more and no less than that has."""
    path, kind = design.directory / MANIFEST, interfaces().get(design.interface)
    if kind is None:
        raise damaged(path, f"'interface' must be one of {', '.join(interfaces())}")
    if design.hold and not kind.checks_tag(design.cipher):
        raise damaged(path, "'hold' in design.json must be 0, since this core checks no tag")
    if design.erases and not kind.erases:
        raise damaged(path, f"'erases' in design.json must be false with --interface {kind.name}")
    if kind.erases and design.states_claims and not design.erases:
        raise damaged(path, "'erases' must be true, since its check cannot be turned off")
    return kind(design.program, design.shares, plain_key=design.key_plain, hold=design.hold)
