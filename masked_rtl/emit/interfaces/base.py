"""What every interface of a core declares, and the ports and transfers that follow from that."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._masked_rtl.emit.core.hold import DEFAULT_HOLD, VERDICT_FLIP_FLOP, as_held
from sharesmith._share_gen.cipher.design import MAX_HOLD
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.cipher.language.operation import Variant, input_widths
from sharesmith._share_gen.cipher.model import Request, Sent, in_pieces, padded_block
from sharesmith._share_gen.cipher.program import Program, Send

OUTPUT_KINDS = ("data", "tag", "verdict")
CLOCK, DECRYPT, SEED, SEED_USED = "clk", "decrypt", "seed", "seed_used"
"""The ports that have one name in every interface."""


class InputChannel(NamedTuple):
    """The caller holds some inputs, with `valid` high, until the core raises `ready`.

    With no `valid`, the core does not wait, so the inputs must always be there.
    """

    valid: str | None
    ready: str


class OutputChannel(NamedTuple):
    """The ports `stem0`, `stem1`, ... carry one of `kinds` while `valid` is high.

    `selector` is the port that gives its place in `kinds`, if there are several.
    """

    stem: str
    valid: str
    kinds: tuple[str, ...]
    selector: str | None = None


class Interface(ABC):
    """A subclass declares a protocol. An instance has the ports of one core.

    `inputs` maps a program's inputs to their ports: one, or one for each share. `outputs` does so
    for each kind of output. `widths` has every port but the clock and the seed's. `hold` is the
    bytes of plaintext that wait for the verdict, or 0 if none do.
    """

    name: ClassVar[str]
    only_aead: ClassVar[bool] = False
    variant: ClassVar[Variant] = Variant()
    """How the description is recorded for the core."""
    optimize: ClassVar[str | None] = None
    """The choice of `--optimize` that the core has, whatever is asked for."""

    reset: ClassVar[str]
    reset_level: ClassVar[int]
    starts_in_reset: ClassVar[bool] = False
    """The last cycle of a reset is the first of an operation, and nothing else starts one."""
    erases: ClassVar[bool] = True
    """A reset, and the end of an operation, set every secret to zero."""
    zeroes_outputs: ClassVar[bool] = True
    """An output is zero unless it is valid, and past its last byte."""
    unclaimed: ClassVar[tuple[str, ...]] = ()
    """What every verdict says of the promises that such a core does not make."""

    operation: ClassVar[InputChannel]
    block: ClassVar[InputChannel]
    output_channels: ClassVar[tuple[OutputChannel, ...]]
    output_ready: ClassVar[str | None] = None
    """The port with which the caller takes an output. With none, each shows for one cycle."""
    control_outputs: ClassVar[tuple[str, ...]]
    """The ports of these channels that the core drives, in the order of the module's header."""
    port_names: ClassVar[dict[str, str]]
    """The ports of those inputs of a program that do not keep their own names."""

    def __init__(self, program: Program, shares: int, *, plain_key: bool, hold: int) -> None:
        self.cipher, self.hold = program.cipher, hold
        self.operations = self.operations_of(program.cipher)
        wanted = self._program_inputs()
        self.shared = tuple(n for n in wanted if n == "message" or (n == "key" and not plain_key))

        def ports(stem: str, is_shared: bool = True) -> tuple[str, ...]:
            return tuple(f"{stem}{share}" for share in range(shares)) if is_shared else (stem,)

        self.inputs = {n: ports(self.port_names.get(n, n), n in self.shared) for n in wanted}
        self.outputs = {kind: ports(c.stem) for c in self.output_channels for kind in c.kinds}
        direction = DECRYPT if "decrypt" in self.operations else None
        control = (self.reset, self.operation.valid, direction, self.block.valid, self.output_ready)
        self.control_inputs = tuple(filter(None, control))
        self.widths = self._widths(program)

    @abstractmethod
    def control_logic(self, done: str, release: str, sending: Callable[..., str]) -> Iterable[str]:
        """Yield the Verilog that drives `control_outputs`.

        `done` and `release` are high when the core is through with an operation and with a block.
        `sending(*kinds)` is high while it shows an output of one of those kinds.
        """

    @abstractmethod
    def contract(self) -> Iterable[str]:
        """Yield the paragraphs of the Verilog's header that tell a caller what to do."""

    @classmethod
    def operations_of(cls, cipher: Cipher) -> tuple[str, ...]:
        return ("encrypt",) if cls.variant.only_encrypts else tuple(cipher.operations)

    @classmethod
    def checks_tag(cls, cipher: Cipher) -> bool:
        return cipher.family == "aead" and not cls.variant.only_encrypts

    @classmethod
    def bytes_to_hold(cls, cipher: Cipher, hold: int | None, plaintext: str | None) -> int:
        """Return the size of the buffer that `--hold` and `--plaintext` ask for, or 0 for none."""
        if plaintext is not None:
            require_choice("--plaintext", plaintext, ("held", "early"))
        if not cls.checks_tag(cipher):
            if hold is None and plaintext is None:
                return 0
            flag = "--plaintext" if hold is None else "--hold"
            cause = f"--interface {cls.name} only encrypts" if cipher.family == "aead" else ""
            raise InputError(
                f"{flag} is for a core that decrypts and checks a tag, and "
                f"{cause or f'{cipher.name} is no AEAD'}. Leave it out."
            )
        if plaintext == "early":
            if hold is not None:
                raise InputError(
                    "--plaintext early has no buffer for --hold to size. Give only one."
                )
            return 0
        return DEFAULT_HOLD if hold is None else require_integer("--hold", hold, 1, MAX_HOLD)

    @classmethod
    def stall_ports(cls) -> tuple[str, ...]:
        """The inputs with which a caller makes the core wait, by keeping them low."""
        return tuple(filter(None, (cls.operation.valid, cls.block.valid, cls.output_ready)))

    @property
    def in_reset(self) -> str:
        """As Verilog."""
        return self.reset if self.reset_level else f"~{self.reset}"

    @property
    def out_of_reset(self) -> str:
        """As Verilog."""
        return f"~{self.reset}" if self.reset_level else self.reset

    def ports_of(self, channel: OutputChannel) -> tuple[str, ...]:
        return self.outputs[channel.kinds[0]]

    @staticmethod
    def held_inputs(request: Request) -> dict[str, int]:
        """Return the inputs that stay for a whole operation. A core need not have them all."""
        held = {n: int.from_bytes(getattr(request, n), "little") for n in ("key", "nonce", "tag")}
        held |= {"empty_ad": not request.ad, "empty_message": not request.message}
        return held | {DECRYPT: request.operation == "decrypt"}

    def on_port(self, block: bytes) -> bytes:
        """Return the bytes that the caller must give for a block. The core ignores any others."""
        return padded_block(self.cipher, block) if self.variant.caller_pads else block

    def due(self, sent: Sequence[Sent]) -> list[Sent]:
        """Return what the core sends, transfer by transfer, where the model sends this."""
        held = as_held(sent, self.hold)
        return in_pieces(self.cipher, held) if self.variant.sends_pieces else held

    def roles(self, has_seed: bool) -> dict[str, Any]:
        """Return the `ports` of design.json."""
        return {
            "clock": CLOCK,
            "reset": self.reset,
            "reset_level": self.reset_level,
            "shared_inputs": [list(self.inputs[name]) for name in self.shared],
            "shared_outputs": [list(self.ports_of(channel)) for channel in self.output_channels],
            "seed": SEED if has_seed else None,
            "seed_used": SEED_USED if has_seed else None,
            **({"verdict": VERDICT_FLIP_FLOP} if self.hold else {}),
        }

    def _program_inputs(self) -> list[str]:
        cipher = self.cipher
        names = ["key"] * bool(cipher.key_bytes) + ["nonce"] * bool(cipher.nonce_bytes)
        if cipher.family == "aead":
            names += ["empty_ad", "empty_message", "ad"]
        names += ["partial"] * self.variant.caller_pads + ["tag"] * self.checks_tag(cipher)
        names += ["empty_message"] * (cipher.family == "hash") + ["message"]
        return names if cipher.output_bytes else [*names, "length", "last"]

    def _widths(self, program: Program) -> dict[str, int]:
        cipher, sizes = self.cipher, input_widths(self.cipher)
        widths = {port: sizes[name] for name, ports in self.inputs.items() for port in ports}
        for send in (found for found in program.statements() if isinstance(found, Send)):
            for port in self.outputs.get(send.kind, ()):
                widths[port] = max(widths.get(port, 0), len(send.value))
        if self.variant.sends_pieces:
            widths |= dict.fromkeys(self.outputs["data"], 8 * cipher.block_bytes // cipher.pieces)
        widths |= dict.fromkeys(self.control_inputs + self.control_outputs, 1)
        selected = (channel for channel in self.output_channels if len(channel.kinds) > 1)
        return widths | {str(c.selector): (len(c.kinds) - 1).bit_length() for c in selected}
