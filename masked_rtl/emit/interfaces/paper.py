"""The interface of the energy study of Caforio, Balli and Banik: encryption, with no stalls."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import ClassVar

from sharesmith._masked_rtl.emit.interfaces.base import InputChannel, Interface, OutputChannel
from sharesmith._share_gen.cipher.language.operation import Variant

_PROTOCOL = (
    "Encryption only. A cycle with reset low starts an operation; give its inputs then, and hold "
    "them until ready_full. Give the first block then too. "
    "The caller pads each block, and gives the next at the clock edge at "
    "which ready_block is high. Sample ciphertext and tag at the edge at which cipher_ready and "
    "tag_ready are high: at other times they show the state, so let nothing else read them. As in "
    "the paper, NOTHING IS ERASED: secrets stay in the registers after an operation or a reset."
)


class Paper(Interface):
    name = "paper"
    only_aead = True
    variant = Variant(only_encrypts=True, caller_pads=True, sends_pieces=True, paper=True)
    optimize = "latency"
    reset, reset_level = "reset", 0
    starts_in_reset = True
    erases = zeroes_outputs = False
    unclaimed = (
        "As in the paper, the core does NOT erase its secrets, and its outputs show its state "
        "while they are not valid.",
    )
    operation = InputChannel(None, "ready_full")
    block = InputChannel(None, "ready_block")
    output_channels = (
        OutputChannel("ciphertext", "cipher_ready", ("data",)),
        OutputChannel("tag", "tag_ready", ("tag",)),
    )
    control_outputs = ("ready_block", "ready_full", "cipher_ready", "tag_ready")
    port_names: ClassVar = {
        "empty_message": "empty_msg",
        "message": "data",
        "length": "data_bytes",
        "last": "last_block",
        "partial": "last_partial",
    }

    def control_logic(self, done: str, release: str, sending: Callable[..., str]) -> Iterable[str]:
        yield "  // Reset may last many cycles, so a block that it used is released after it."
        yield "  reg released_in_reset;"
        yield f"  always @(posedge clk) released_in_reset <= ~reset & {release};"
        yield f"  assign ready_block = reset & ({release} | released_in_reset);"
        yield f"  assign ready_full = {done};"
        yield f"  assign cipher_ready = {sending('data')};"
        yield f"  assign tag_ready = {sending('tag')};"

    def contract(self) -> Iterable[str]:
        yield _PROTOCOL
        if self.cipher.pieces > 1:
            yield f"Each block of ciphertext comes in {self.cipher.pieces} pieces, in order."


INTERFACE = Paper
