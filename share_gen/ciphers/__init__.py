"""The built-in ciphers. Each public module here lists its own in `CIPHERS`."""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module

from sharesmith._share_gen.cipher.language.declaration import Cipher


@cache
def built_in() -> dict[str, Cipher]:
    """Return every built-in cipher by its name, sorted."""
    names = (info.name for info in pkgutil.iter_modules(__path__))
    modules = (import_module(f"{__name__}.{name}") for name in names if not name.startswith("_"))
    ciphers = [cipher for module in modules for cipher in module.CIPHERS]
    return {cipher.name: cipher for cipher in sorted(ciphers, key=lambda cipher: cipher.name)}
