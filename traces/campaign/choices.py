"""Reads the flags that say what a campaign tests: an S-box under a key, or a part of a cipher."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.typed_numbers import whole_number
from sharesmith._masked_c.setup.user_code import UserCode
from sharesmith._masked_rtl.emit.interfaces import design_interface
from sharesmith._masked_rtl.setup.user_netlist import UserNetlist
from sharesmith._share_gen.cipher.design import KEY_UNPROTECTED, CipherDesign
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.design import Design, SboxDesign
from sharesmith._traces.campaign.cipher_experiment import VARIED_INPUTS, CipherExperiment
from sharesmith._traces.campaign.experiment import (
    Experiment,
    ExperimentOptions,
    as_bytes,
    byte_string,
)
from sharesmith._traces.campaign.firmware_experiment import FirmwareExperiment
from sharesmith._traces.campaign.function_experiment import FunctionExperiment
from sharesmith._traces.campaign.netlist_experiment import NetlistExperiment
from sharesmith._traces.campaign.sbox_experiment import SboxExperiment
from sharesmith._traces.campaign.user_firmware import UserFirmware

DEFAULT_ROUNDS = 3
_MAX_ROUNDS = 1_000_000


def choose_experiment(design: Design, options: ExperimentOptions, *, on_core: bool) -> Experiment:
    """`on_core` says that a target runs the RTL."""
    if isinstance(design, UserNetlist):
        return NetlistExperiment(design, options)
    if isinstance(design, UserCode):
        return FunctionExperiment(design, options)
    if isinstance(design, UserFirmware):
        return FirmwareExperiment(design, options)
    if isinstance(design, SboxDesign):
        return SboxExperiment(design, **sbox_choices(len(design.table), options))
    assert isinstance(design, CipherDesign)
    runnable = design_interface(design).operations if on_core else design.operations
    choices = cipher_choices(design.cipher, options, design.key_plain, runnable)
    return CipherExperiment(design, **choices)


def sbox_choices(entries: int, options: ExperimentOptions) -> dict[str, Any]:
    """Return the fields of an `SboxExperiment`."""
    numbers = {}
    for name, typed in reversed(options.given().items()):
        if name not in ("fixed", "key"):
            raise InputError(f"--{name} is for a cipher, not an S-box. Leave it out.")
        if (value := whole_number(typed) if isinstance(typed, str) else typed) is None:
            raise InputError(f"--{name}: {typed!r} is not a whole number (write hex with 0x).")
        numbers[name] = require_integer(f"--{name}", value, 0, entries - 1)
    if "fixed" in numbers:
        numbers["fixed"] ^= numbers.get("key", 0)
    return numbers


def cipher_choices(
    cipher: Cipher, options: ExperimentOptions, plain_key: bool, runnable: Collection[str]
) -> dict[str, Any]:
    """Return the fields of a `CipherExperiment`. Every target has the `runnable` operations."""
    given = options.given()
    operation = given.get("operation", next(iter(cipher.operations)))
    require_choice("--operation", operation, cipher.operations)
    if operation not in runnable:
        raise InputError(
            f"With its --interface, the core only {' and '.join(runnable)}s. "
            "Choose a target for its C."
        )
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

    key = byte_string("--key", given.get("key"), cipher.key_bytes, "key")
    fixed = _fixed_class(cipher, vary, given.get("fixed"), key)
    choices = {"operation": operation, "vary": vary, "window": window, "rounds": rounds}
    choices["key"] = key if key and vary == "data" else bytes(cipher.key_bytes)
    return choices | {"fixed": None if fixed is None else int.from_bytes(fixed, "little")}


def _fixed_class(cipher: Cipher, vary: str, fixed: object, key: bytes | None) -> bytes | None:
    """Join --key and --fixed, which is the key and the block, or an AEAD's key, or the block."""
    if vary == "data":
        return byte_string("--fixed", fixed, cipher.block_bytes, "block")
    fixed, named_key, block = as_bytes(fixed), None, None
    is_whole = isinstance(fixed, bytes) and len(fixed) == cipher.key_bytes + cipher.block_bytes
    if vary == "all" and isinstance(fixed, bytes) and is_whole:
        named_key, block = fixed[: cipher.key_bytes], fixed[cipher.key_bytes :]
    elif vary == "key" or cipher.family == "aead":
        named_key = byte_string("--fixed", fixed, cipher.key_bytes, "key")
    else:
        block = byte_string("--fixed", fixed, cipher.block_bytes, "block")
    if None not in (key, named_key) and key != named_key:
        raise InputError("--fixed and --key both name the fixed class's key. Give one.")
    key = key or named_key
    if vary == "key" or not (key or block):
        return key
    return (key or bytes(cipher.key_bytes)) + (block or bytes(cipher.block_bytes))
