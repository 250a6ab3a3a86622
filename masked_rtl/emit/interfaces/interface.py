"""The ports of a core, with the handshake or with the interface of Caforio, Balli and Banik."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sharesmith._masked_rtl.emit.core.hold import VERDICT_FLIP_FLOP
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.language.operation import input_widths
from sharesmith._share_gen.cipher.program import Program, Send

OUTPUT_KINDS = ("data", "tag", "verdict")
"""By their number on `out_kind`."""
_HANDSHAKE_NAMES = {"message": "in", "length": "in_bytes", "last": "in_last"}
_PAPER_NAMES = {
    "message": "data",
    "length": "data_bytes",
    "last": "last_block",
    "partial": "last_partial",
}


@dataclass(frozen=True)
class Interface:
    """`inputs` maps a program's inputs to their ports: one, or one for each share.

    `outputs` does so for each kind of output. `widths` has every port but `clk` and `seed`.
    `hold` is the bytes of plaintext that wait for the verdict, or 0 if none do.
    """

    paper: bool
    inputs: dict[str, tuple[str, ...]]
    outputs: dict[str, tuple[str, ...]]
    shared: tuple[str, ...]
    control_inputs: tuple[str, ...]
    control_outputs: tuple[str, ...]
    widths: dict[str, int]
    hold: int

    @property
    def reset(self) -> str:
        return self.control_inputs[0]

    def roles(self, has_seed: bool) -> dict[str, Any]:
        """Return the `ports` of design.json."""
        return {
            "clock": "clk",
            "reset": self.reset,
            "reset_level": int(not self.paper),
            "shared_inputs": [list(self.inputs[name]) for name in self.shared],
            "shared_outputs": [list(ports) for ports in dict.fromkeys(self.outputs.values())],
            "seed": "seed" if has_seed else None,
            "seed_used": "seed_used" if has_seed else None,
            **({"verdict": VERDICT_FLIP_FLOP} if self.hold else {}),
        }


def interface_of(
    program: Program, shares: int, *, paper: bool, plain_key: bool, hold: int
) -> Interface:
    cipher = program.cipher
    names = {"empty_message": "empty_msg"} | (_PAPER_NAMES if paper else _HANDSHAKE_NAMES)
    wanted = ["key"] * bool(cipher.key_bytes) + ["nonce"] * bool(cipher.nonce_bytes)
    if cipher.family == "aead":
        wanted += ["empty_ad", "empty_message", "ad", "partial" if paper else "tag"]
    wanted += ["empty_message"] * (cipher.family == "hash") + ["message"]
    wanted += [] if cipher.output_bytes else ["length", "last"]
    shared = tuple(n for n in wanted if n == "message" or (n == "key" and not plain_key))

    def ports(stem: str, is_shared: bool = True) -> tuple[str, ...]:
        return tuple(f"{stem}{share}" for share in range(shares)) if is_shared else (stem,)

    inputs = {name: ports(names.get(name, name), name in shared) for name in wanted}
    widths = {port: input_widths(cipher)[name] for name in wanted for port in inputs[name]}
    sends = [found for found in program.statements() if isinstance(found, Send)]
    if paper:
        outputs = {"data": ports("ciphertext"), "tag": ports("tag")}
        control_inputs: tuple[str, ...] = ("reset",)
        control_outputs = ("ready_block", "ready_full", "cipher_ready", "tag_ready")
    else:
        outputs = dict.fromkeys(OUTPUT_KINDS, ports("out"))
        direction = ("decrypt",) * ("decrypt" in program.operations)
        control_inputs = ("rst", "op_valid", *direction, "in_valid", "out_ready")
        control_outputs = ("op_ready", "in_ready", "out_valid", "out_kind")
    for send in (send for send in sends if send.kind in outputs):
        for port in outputs[send.kind]:
            widths[port] = max(widths.get(port, 0), len(send.value))
    if paper:
        widths |= dict.fromkeys(outputs["data"], 8 * cipher.block_bytes // cipher.pieces)
    widths |= {port: 2 if port == "out_kind" else 1 for port in control_inputs + control_outputs}
    return Interface(paper, inputs, outputs, shared, control_inputs, control_outputs, widths, hold)


def design_interface(design: CipherDesign) -> Interface:
    paper = design.interface == "paper"
    return interface_of(
        design.program, design.shares, paper=paper, plain_key=design.key_plain, hold=design.hold
    )
