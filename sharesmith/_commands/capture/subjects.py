"""Reads the flags that say what a campaign tests: an S-box under a key, or a part of a cipher."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.typed_numbers import whole_number
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._traces.campaign.experiment import KEY_UNPROTECTED, VARIED_INPUTS, Experiment

Value = int | str | bytes
"""A number for an S-box. For a cipher, bytes or their hex digits."""
CIPHER_FLAGS = ("operation", "vary", "window", "rounds")
DEFAULT_ROUNDS = 3
_MAX_ROUNDS = 1_000_000


def sbox_values(entries: int, flags: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """Return the fixed plaintext and the key, where they are given."""
    for flag in CIPHER_FLAGS:
        if flags.get(flag) is not None:
            raise InputError(f"--{flag} is for a cipher, not an S-box. Leave it out.")

    def number(flag: str) -> int | None:
        value = flags.get(flag)
        if isinstance(value, str) and (value := whole_number(value)) is None:
            raise InputError(
                f"--{flag}: {flags[flag]!r} is not a whole number (write hex with 0x)."
            )
        return None if value is None else require_integer(f"--{flag}", value, 0, entries - 1)

    return number("fixed"), number("key")


def cipher_choices(
    cipher: Cipher, flags: Mapping[str, Any], *, plain_key: bool, only_encrypts: bool
) -> tuple[dict[str, Any], int | None]:
    """Return the fields of an `Experiment`, and the fixed class's input where it is given.

    `only_encrypts` says that a core with the paper's interface is among the targets.
    """
    given = {flag: value for flag, value in flags.items() if value is not None}
    operation = given.get("operation", next(iter(cipher.operations)))
    require_choice("--operation", operation, cipher.operations)
    if only_encrypts and operation != "encrypt":
        raise InputError("A core with --interface paper only encrypts. Choose a target for its C.")
    vary = given.get("vary", "all")
    require_choice("--vary", vary, VARIED_INPUTS)
    if vary == "all" and (plain_key or not cipher.key_bytes):
        vary = "data"
    if not cipher.key_bytes and (vary == "key" or "key" in given):
        raise InputError(f"{cipher.name} has no key. Leave --key and --vary out.")
    if vary == "key" and plain_key:
        raise InputError(
            f"This design has its {KEY_UNPROTECTED} (--key plain), so --vary key would only show "
            "that. Give --vary data, or generate it with a shared key."
        )
    window = given.get("window", "first")
    require_choice("--window", window, ("first", "final"))
    rounds = require_integer("--rounds", given.get("rounds", DEFAULT_ROUNDS), 1, _MAX_ROUNDS)

    key = _byte_string("--key", given.get("key"), cipher.key_bytes, "key")
    fixed = _fixed_class(cipher, vary, given.get("fixed"), key)
    choices = {"operation": operation, "vary": vary, "window": window, "rounds": rounds}
    choices["key"] = key if key and vary == "data" else bytes(cipher.key_bytes)
    return choices, None if fixed is None else int.from_bytes(fixed, "little")


def _fixed_class(cipher: Cipher, vary: str, fixed: object, key: bytes | None) -> bytes | None:
    """Join --key and --fixed, which is the key and the block, or an AEAD's key, or the block."""
    if vary == "data":
        return _byte_string("--fixed", fixed, cipher.block_bytes, "block")
    fixed, named_key, block = _as_bytes(fixed), None, None
    is_whole = isinstance(fixed, bytes) and len(fixed) == cipher.key_bytes + cipher.block_bytes
    if vary == "all" and isinstance(fixed, bytes) and is_whole:
        named_key, block = fixed[: cipher.key_bytes], fixed[cipher.key_bytes :]
    elif vary == "key" or cipher.family == "aead":
        named_key = _byte_string("--fixed", fixed, cipher.key_bytes, "key")
    else:
        block = _byte_string("--fixed", fixed, cipher.block_bytes, "block")
    if None not in (key, named_key) and key != named_key:
        raise InputError("--fixed and --key both name the fixed class's key. Give one.")
    key = key or named_key
    if vary == "key" or not (key or block):
        return key
    return (key or bytes(cipher.key_bytes)) + (block or bytes(cipher.block_bytes))


def choose_experiment(
    design: CipherDesign, flags: Mapping[str, Any], *, on_core: bool
) -> tuple[Experiment, int | None]:
    """See `cipher_choices`. `on_core` says that a target runs the RTL."""
    only_encrypts = on_core and design.interface == "paper"
    choices, fixed = cipher_choices(
        design.cipher, flags, plain_key=design.key_plain, only_encrypts=only_encrypts
    )
    return Experiment(design, **choices), fixed


def _as_bytes(value: object) -> object:
    """Read hex digits, and leave all else for the caller to refuse."""
    if isinstance(value, str):
        digits = re.sub(r"0x|[\s:,_]", "", value.lower())
        return bytes.fromhex(digits) if re.fullmatch("([0-9a-f]{2})*", digits) else value
    return bytes(value) if isinstance(value, bytearray) else value


def _byte_string(flag: str, value: object, size: int, what: str) -> bytes | None:
    if (value := _as_bytes(value)) is None:
        return None
    if not isinstance(value, bytes) or len(value) != size:
        found = f"{len(value)} bytes" if isinstance(value, bytes) else f"{value!r:.60}"
        raise InputError(
            f"{flag} is a {what} of {size} bytes, as {2 * size} hex digits in the order of a "
            f"test vector, not {found}."
        )
    return value
