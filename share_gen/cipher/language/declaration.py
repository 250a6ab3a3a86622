"""What a cipher is: its sizes, and the functions that describe its operations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sharesmith._base.errors import InputError, require_choice, require_integer

Family = Literal["block", "permutation", "aead", "hash"]
TagPosition = Literal["end", "start", "before_last_block"]
Description = Callable[[Any], None]
Padding = Callable[[int], bytes]
"""From the bytes in a short block to what follows them. Zeros fill the rest."""
MAX_BYTES = 512


@dataclass(frozen=True, eq=False)
class Cipher:
    """`tag_bytes` is the size of a hash's digest too. `output_bytes` is 0 if the input sets it.

    `tag_position` is where the tag stands in a NIST-format ciphertext. `warning` is shown by
    `gen`, and `needs_shared_key` says why the key cannot be left unshared. An output block is
    sent in `pieces` equal parts. `max_bytes` is the longest message, and the longest associated
    data, before a counter wraps; 0 means no limit.
    """

    name: str
    family: Family
    operations: Mapping[str, Description] = field(repr=False)
    block_bytes: int
    key_bytes: int = 0
    nonce_bytes: int = 0
    tag_bytes: int = 0
    output_bytes: int = 0
    padding: Padding = field(default=lambda length: b"", repr=False)
    tag_position: TagPosition = "end"
    warning: str = ""
    needs_shared_key: str = ""
    pieces: int = 1
    max_bytes: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not all(map(callable, self.operations.values())):
            raise InputError("A cipher takes its name first, then the functions that describe it.")
        require_integer("block_bytes", self.block_bytes, 1, MAX_BYTES)
        for size in ("key_bytes", "nonce_bytes", "tag_bytes", "output_bytes"):
            require_integer(size, getattr(self, size), 0, MAX_BYTES)
        require_integer("max_bytes", self.max_bytes, 0, 2**64 - 1)
        require_choice("tag_position", self.tag_position, ("end", "start", "before_last_block"))
        if self.block_bytes % require_integer("pieces", self.pieces, 1, self.block_bytes):
            raise InputError(f"{self.block_bytes} bytes do not make {self.pieces} equal pieces.")
        for length in range(self.block_bytes):
            tail = self.padding(length) if callable(self.padding) else None
            if not isinstance(tail, bytes) or length + len(tail) > self.block_bytes:
                raise InputError(
                    "padding must be a function from a short block's length to bytes that fit "
                    'in the block, such as: lambda length: b"\\x80"'
                )

    def tag_offset(self, length: int) -> int:
        """Return the bytes before the tag in the NIST-format ciphertext of so long a message."""
        if self.tag_position == "before_last_block":
            return max(length - 1, 0) // self.block_bytes * self.block_bytes
        return length if self.tag_position == "end" else 0


def block_cipher(
    name: str,
    encrypt: Description,
    decrypt: Description | None = None,
    *,
    key_bytes: int,
    block_bytes: int,
) -> Cipher:
    """Declare a block cipher. Each function reads `op.key` and `op.block`, and sends a block."""
    operations = {"encrypt": encrypt} | ({"decrypt": decrypt} if decrypt else {})
    return Cipher(name, "block", operations, block_bytes, key_bytes, output_bytes=block_bytes)


def permutation(
    name: str, permute: Description, *, block_bytes: int, output_bytes: int | None = None
) -> Cipher:
    """Declare a function with no key. It reads `op.block`, and sends its output."""
    size = block_bytes if output_bytes is None else output_bytes
    return Cipher(name, "permutation", {"permute": permute}, block_bytes, output_bytes=size)


def aead(
    name: str,
    crypt: Description,
    *,
    key_bytes: int,
    nonce_bytes: int,
    tag_bytes: int,
    block_bytes: int,
    padding: Padding = lambda length: b"",
    tag_position: TagPosition = "end",
    warning: str = "",
    needs_shared_key: str = "",
    pieces: int = 1,
    max_bytes: int = 0,
) -> Cipher:
    """Declare an AEAD. One function describes both directions: `op.decrypting` tells which."""
    require_integer("tag_bytes", tag_bytes, 2, MAX_BYTES)
    sizes = (block_bytes, key_bytes, nonce_bytes, tag_bytes, 0)
    operations = {"encrypt": crypt, "decrypt": crypt}
    return Cipher(
        name,
        "aead",
        operations,
        *sizes,
        padding,
        tag_position,
        warning,
        needs_shared_key,
        pieces,
        max_bytes,
    )


def hash_function(
    name: str,
    digest: Description,
    *,
    digest_bytes: int,
    block_bytes: int,
    padding: Padding,
    max_bytes: int = 0,
) -> Cipher:
    """Declare a hash. It reads `op.message()`, and sends the digest with `op.send_tag`."""
    return Cipher(
        name,
        "hash",
        {"hash": digest},
        block_bytes,
        tag_bytes=digest_bytes,
        padding=padding,
        max_bytes=max_bytes,
    )
