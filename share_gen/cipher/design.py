"""The design of a whole cipher."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sharesmith._base.files import PathLike, read_text
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.cipher.model import Model, RecallingModel
from sharesmith._share_gen.cipher.program import Program
from sharesmith._share_gen.cipher.stored_program import decode_program
from sharesmith._share_gen.design import Design, SboxDesign, damaged, load_design, read_manifest
from sharesmith._share_gen.design_files import has_later_keys

KEY_UNPROTECTED = "key unprotected"
MAX_HOLD = 1024
_COSTED_OPERATIONS = {
    "aead": "128 bits of associated data and 1024 of message",
    "hash": "1024 bits of message",
    "block": "one block",
    "permutation": "one call",
}
_MAX_PROGRAM_BYTES = 64 << 20
_CHOICES = {
    "key": ("shared", "plain"),
    "optimize": ("random", "latency"),
}


@dataclass(frozen=True)
class CipherDesign(Design):
    """`cipher` has the sizes. `operations` are those of the C: the core's interface may have fewer.

    `hold` is the bytes of plaintext that the core keeps until its verdict, or 0 if it keeps none.
    """

    key_plain: bool
    optimize: str
    interface: str
    c_header: Path
    program_file: Path
    hold: int = 0
    erases: bool = False

    @cached_property
    def program(self) -> Program:
        try:
            return decode_program(read_text(self.program_file, _MAX_PROGRAM_BYTES))
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            raise damaged(self.program_file, f"it is not a stored program ({error})") from None

    @property
    def cipher(self) -> Cipher:
        return self.program.cipher

    @property
    def caveat(self) -> str | None:
        return KEY_UNPROTECTED if self.key_plain else None

    @property
    def operations(self) -> tuple[str, ...]:
        return tuple(self.program.operations)

    @property
    def states_claims(self) -> bool:
        """Only the design.json of an early release may leave out what its design promises."""
        return _states_claims(self.manifest)

    @property
    def ports(self) -> Any:
        """The roles of the core's ports."""
        return self.manifest["ports"]

    @property
    def model_files(self) -> tuple[Path, ...]:
        return (self.program_file,)

    @property
    def stated_costs(self) -> dict[str, Any]:
        counted = self.manifest.get("random_bits_per_operation")
        return {
            "operation": _COSTED_OPERATIONS[self.cipher.family],
            "call": "one call of the primitive",
            "hold": self.hold,
            # Without that key, the count of design.json is of the bits that the logic reads.
            "random_bits_used": self.manifest.get("random_bits_used", counted),
            "random_bits_per_round": self.manifest.get("random_bits_per_round"),
            "key": self.manifest["key"],
        }

    def model(self) -> Model:
        return RecallingModel(self.program)


def open_design(directory: PathLike) -> SboxDesign | CipherDesign:
    """Open a design of either kind."""
    path, manifest, sources = read_manifest(directory)
    if manifest["kind"] == "sbox":
        return load_design(directory)
    for key, choices in _CHOICES.items():
        if manifest.get(key) not in choices:
            raise damaged(path, f"'{key}' must be one of {', '.join(choices)}")
    for key, kind in (("interface", str), ("c_header", str), ("program", str), ("ports", dict)):
        if not isinstance(manifest.get(key), kind):
            raise damaged(path, f"'{key}' is missing")
    hold, erases = manifest.get("hold", 0), manifest.get("erases", False)
    if type(hold) is not int or not 0 <= hold <= MAX_HOLD:
        raise damaged(path, f"'hold' must be a whole number from 0 to {MAX_HOLD}")
    if manifest.get("plaintext", "early") != ("held" if hold else "early"):
        raise damaged(path, "'plaintext' must be held if 'hold' is above 0, and otherwise early")
    if not isinstance(erases, bool):
        raise damaged(path, "'erases' must be true or false")
    # `verify` checks what is claimed, so an edit must not take a claim away.
    must_hold_interrupts = _states_claims(manifest) and manifest["shares"] > 1
    if must_hold_interrupts and manifest.get("c_holds_interrupts") is not True:
        raise damaged(
            path, "'c_holds_interrupts' must be true, since its check cannot be turned off"
        )
    return CipherDesign(
        **vars(sources),
        key_plain=manifest["key"] == "plain",
        optimize=manifest["optimize"],
        interface=manifest["interface"],
        c_header=sources.directory / manifest["c_header"],
        program_file=sources.directory / manifest["program"],
        hold=hold,
        erases=erases,
    )


def _states_claims(manifest: Mapping[str, Any]) -> bool:
    return has_later_keys(manifest) or "verdict" in manifest["ports"]
