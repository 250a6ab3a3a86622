"""The default interface: valid and ready on operations, on blocks and on outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import ClassVar

from sharesmith._masked_rtl.emit.interfaces.base import (
    OUTPUT_KINDS,
    InputChannel,
    Interface,
    OutputChannel,
)

_PROTOCOL = (
    "rst is synchronous and active high. Raise op_valid, and hold it with the operation's inputs "
    "until op_ready, which ends the operation. Hold each block with in_valid until in_ready, which "
    "may come only after that block's output has been taken. An output is taken when out_valid and "
    "out_ready are high; out_kind is 0 for data, 1 for a tag or digest, and 2 for the verdict."
)
_EARLY = (
    "A decryption's last output is the verdict, in shares: bit 0 is set if the tag is right. "
    "UNVERIFIED plaintext comes out before it (--plaintext early), so hold it back until then."
)
_HELD = (
    "A decryption takes all its blocks before it sends anything, and ends with the verdict. If the "
    "tag is right, the plaintext comes out, and then the verdict 1. A wrong tag gives only the "
    "verdict 0. A ciphertext of more than {hold} bytes (--hold) gives only the verdict 2. The "
    "verdict is the one value that the core unmasks."
)
_ERASES = (
    "One clock edge with rst or op_ready high sets to zero every flip-flop that the key, the "
    "message or the seed can reach."
)


class Handshake(Interface):
    name = "handshake"
    reset, reset_level = "rst", 1
    operation = InputChannel("op_valid", "op_ready")
    block = InputChannel("in_valid", "in_ready")
    output_channels = (OutputChannel("out", "out_valid", OUTPUT_KINDS, selector="out_kind"),)
    output_ready = "out_ready"
    control_outputs = ("op_ready", "in_ready", "out_valid", "out_kind")
    port_names: ClassVar = {
        "empty_message": "empty_msg",
        "message": "in",
        "length": "in_bytes",
        "last": "in_last",
    }

    def control_logic(self, done: str, release: str, sending: Callable[..., str]) -> Iterable[str]:
        yield f"  assign op_ready = {done};"
        yield f"  assign in_ready = {release};"
        yield f"  assign out_valid = {sending(*OUTPUT_KINDS)};"
        yield f"  assign out_kind = {{{sending('verdict')}, {sending('tag')}}};"

    def contract(self) -> Iterable[str]:
        yield _PROTOCOL
        if self.cipher.family == "aead":
            yield _HELD.format(hold=self.hold) if self.hold else _EARLY
        yield _ERASES


INTERFACE = Handshake
