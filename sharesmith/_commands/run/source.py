"""What `run` is given: a finished design, or a source that it has `gen` turn into one."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError
from sharesmith._commands.capture.subjects import cipher_choices, sbox_values
from sharesmith._commands.gen.cipher import find_cipher
from sharesmith._commands.gen.command import Table, find_sbox
from sharesmith._share_gen.cipher.design import CipherDesign, open_design
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.ciphers import built_in
from sharesmith._share_gen.design import MANIFEST, Design
from sharesmith._share_gen.sbox import catalogue


def existing_design(
    source: Table | Cipher, gen_options: Mapping[str, Any]
) -> Design | CipherDesign | None:
    """Open `source` if it is a design. A built-in name wins over a folder that bears it."""
    if not isinstance(source, str | os.PathLike):
        return None
    name = os.fspath(source).lower()
    if (isinstance(source, str) and name in built_in()) or name in catalogue.names():
        return None
    if not os.path.isdir(source) and Path(source).name != MANIFEST:
        return None
    design = open_design(source)
    for option, value in gen_options.items():
        if (option, value) != ("shares", design.shares):
            flag = option.replace("_", "-")
            raise InputError(f"--{flag} has no effect: {source} is a finished design. Drop it.")
    return design


def check_campaign_flags(
    source: Table | Cipher | Design | CipherDesign,
    gen_options: Mapping[str, Any],
    flags: Mapping[str, Any],
    *,
    on_core: bool,
) -> bool:
    """Refuse, before anything is written, what a campaign would. Return whether it is a cipher."""
    if isinstance(source, Design):
        sbox_values(len(source.table), flags)
        return False
    if isinstance(source, CipherDesign):
        cipher, options = source.cipher, source.manifest
    elif found := find_cipher(source, gen_options.get("name")):
        cipher, options = found[0], gen_options
    else:
        box, _ = find_sbox(source, *map(gen_options.get, ("bits_out", "base", "name")))
        sbox_values(len(box.table), flags)
        return False
    only_encrypts = on_core and cipher.family == "aead" and options.get("interface") == "paper"
    plain_key = options.get("key") == "plain"
    cipher_choices(cipher, flags, plain_key=plain_key, only_encrypts=only_encrypts)
    return True
