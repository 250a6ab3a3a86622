"""One call of a cipher's shares-in C function, and where its arguments lie when we run it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sharesmith._base.errors import InputError, require_integer
from sharesmith._masked_c.lift.places import CORE_PLACES, cell_address
from sharesmith._masked_c.lift.signature import STACK_BYTES
from sharesmith._share_gen.cipher.language.declaration import Cipher

MAX_BYTES = 1 << 16
WRONG_TAG, NO_RANDOMNESS = -1, -2
"""Two of the errors that an operation returns."""
_SPACING = 2 * MAX_BYTES
_MAX_SHARES = 8
FRAME_BYTES = STACK_BYTES + (3 * _MAX_SHARES + 8) * _SPACING


@dataclass(frozen=True)
class Operation:
    """`int TOP_NAME(const TOP_call *)`, with its public lengths.

    A key with one share is public, unless nothing else has more. `tag_bytes` is the size of the
    tag or the digest. Byte buffers start `offset` bytes after an aligned address. `fixed` gives
    values to public inputs, by the names of `Layout.inputs`; the others stay symbolic. With
    `fallible`, the random source is `try_random`, and its call `failing_draw`, from 0, fails.
    """

    top: str
    name: str
    shares: int
    key_bytes: int = 0
    key_shares: int = 1
    nonce_bytes: int = 0
    tag_bytes: int = 0
    ad_bytes: int = 0
    in_bytes: int = 0
    out_bytes: int = 0
    in_place: bool = False
    offset: int = 0
    fixed: Mapping[str, bytes] = field(default_factory=dict)
    fallible: bool = False
    failing_draw: int | None = None

    def __post_init__(self) -> None:
        require_integer("shares", self.shares, 1, _MAX_SHARES)
        require_integer("key_shares", self.key_shares, 1, _MAX_SHARES)
        require_integer("offset", self.offset, 0, 3)
        for name in ("key", "nonce", "tag", "ad", "in", "out"):
            limit = MAX_BYTES // _MAX_SHARES if name == "key" else MAX_BYTES
            require_integer(f"{name}_bytes", getattr(self, f"{name}_bytes"), 0, limit)

    @classmethod
    def of(
        cls, cipher: Cipher, top: str, name: str, shares: int, ad_bytes: int, in_bytes: int
    ) -> Operation:
        """Take the other sizes from a cipher. The key is shared."""
        out_bytes = in_bytes if cipher.family == "aead" else cipher.output_bytes
        sizes = (cipher.nonce_bytes, cipher.tag_bytes, ad_bytes, in_bytes, out_bytes)
        return cls(top, name, shares, cipher.key_bytes, shares, *sizes)

    @property
    def function(self) -> str:
        return f"{self.top}_{self.name}"

    def is_public(self, name: str) -> bool:
        """Whether an input of the layout is no share."""
        if name == "key0":
            return self.key_shares < self.shares
        return not name[-1].isdigit()


@dataclass(frozen=True)
class Layout:
    """The addresses of one call. The stack grows down from `stack`, to `start`."""

    operation: Operation
    start: int

    def __post_init__(self) -> None:
        for name, value in self.operation.fixed.items():
            known = name in self.inputs and self.operation.is_public(name)
            if not known or len(value) != len(self.inputs[name]):
                raise InputError(f"{name!r} is no public input of {len(value)} bytes.")

    @property
    def stack(self) -> int:
        return self.start + STACK_BYTES

    @property
    def caller(self) -> int:
        """The return address."""
        return self.stack + 0x100

    @property
    def random(self) -> int:
        """The address of the callback."""
        return self.stack + 0x200

    @property
    def call(self) -> int:
        return self.stack + 0x1000

    @cached_property
    def key(self) -> range:
        size = 4 * -(-self.operation.key_bytes // 4) * self.operation.key_shares
        return range(self.stack + _SPACING, self.stack + _SPACING + size)

    @cached_property
    def inputs(self) -> dict[str, range]:
        operation = self.operation
        return {
            **self._key_shares(),
            **self._shared("in", 0, operation.in_bytes),
            "nonce": self._buffer(3 * _MAX_SHARES, operation.nonce_bytes),
            "ad": self._buffer(3 * _MAX_SHARES + 1, operation.ad_bytes),
            "expected_tag": self._buffer(3 * _MAX_SHARES + 2, operation.tag_bytes),
        }

    @cached_property
    def outputs(self) -> dict[str, range]:
        operation = self.operation
        return {
            **self._key_shares(),
            **self._shared("out", 0 if operation.in_place else _MAX_SHARES, operation.out_bytes),
            **self._shared("tag", 2 * _MAX_SHARES, operation.tag_bytes),
        }

    @property
    def fields(self) -> list[int]:
        """The words of the call structure."""
        starts = {name: span.start for name, span in (self.inputs | self.outputs).items()}
        operation, shares = self.operation, range(self.operation.shares)
        random, try_random = (0, self.random | 1) if operation.fallible else (self.random | 1, 0)
        return [
            *(self.key.start, starts["nonce"], starts["ad"], operation.ad_bytes),
            *(starts[f"in{share}"] for share in shares),
            operation.in_bytes,
            *(starts[f"{name}{share}"] for name in ("out", "tag") for share in shares),
            *(starts["expected_tag"], random, self.stack + 0x300, try_random),
        ]

    def name(self, place: int) -> str:
        """Name a register, a latch or a cell of memory."""
        if place < len(CORE_PLACES):
            return CORE_PLACES[place]
        address = cell_address(place)
        if self.start <= address < self.stack:
            return f"the stack, {self.stack - address} bytes down"
        for name, span in [*self.outputs.items(), *self.inputs.items()]:
            if span and span.start - 4 < address < span.stop:
                return f"byte {max(0, address - span.start)} of {name}"
        return f"{address:#x}"

    def stray(self, address: int) -> str:
        """Say what is wrong with an address at which there is no memory."""
        for name, span in [*reversed(self.inputs.items()), *self.outputs.items()]:
            if span.start - 64 <= address < span.stop + MAX_BYTES // 2:
                return f"it reaches byte {address - span.start} of {name}, which has {len(span)}"
        return (
            f"it reaches {address:#x}, outside its arguments, its stack and the file. "
            "Take all randomness from the callback, and touch no device"
        )

    def _key_shares(self) -> dict[str, range]:
        operation = self.operation
        step = len(self.key) // operation.key_shares
        starts = (self.key.start + share * step for share in range(operation.key_shares))
        return {f"key{i}": range(at, at + operation.key_bytes) for i, at in enumerate(starts)}

    def _shared(self, name: str, slot: int, size: int) -> dict[str, range]:
        return {f"{name}{i}": self._buffer(slot + i, size) for i in range(self.operation.shares)}

    def _buffer(self, slot: int, size: int) -> range:
        start = self.stack + (slot + 2) * _SPACING + self.operation.offset
        return range(start, start + size)
