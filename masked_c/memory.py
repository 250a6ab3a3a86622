"""The memory of one call, byte by byte, with only what the function may touch."""

from __future__ import annotations

from sharesmith._masked_c.elf import Image
from sharesmith._masked_c.program import LiftError
from sharesmith._masked_c.signature import Frame, Signature
from sharesmith._masked_c.words import Op, Source, Words

Byte = tuple[int, int]
"""A word, and which of its bytes."""


class Memory:
    """Read-only sections are constants. Whatever else is read before it is written is public."""

    def __init__(self, words: Words, image: Image, signature: Signature, frame: Frame) -> None:
        self._words, self._image, self._signature, self._frame = words, image, signature, frame
        self._arrays = {
            "x": (frame.x, signature.shares * signature.bits_in),
            "y": (frame.y, signature.shares * signature.bits_out),
            "rnd": (frame.rnd, signature.random_bits),
        }
        self._cells: dict[int, list[Byte]] = {}
        self.written: set[int] = set()

    def read(self, address: int, size: int) -> int:
        """Return up to 4 bytes as a word."""
        if size == 4 and not address % 4:
            pieces = self._cell(address)
        else:
            pieces = [self._cell(at & ~3)[at & 3] for at in range(address, address + size)]
        words, (first, _) = self._words, pieces[0]
        if pieces == [(first, 0), (first, 1), (first, 2), (first, 3)]:
            return first
        value = words.zero
        for position, (word, byte) in enumerate(pieces):
            piece = words.shift(Op.SHL, words.field(word, 8 * byte, 8), 8 * position)
            value = words.apply(Op.OR, value, piece)
        return value

    def write(self, address: int, size: int, word: int) -> None:
        section = self._image.section_at(address)
        if section is not None and not section.writable:
            raise LiftError(f"it writes to read-only memory at {address:#x}")
        for byte, at in enumerate(range(address, address + size)):
            self._cell(at & ~3)[at & 3] = (word, byte)
            self.written.add(at & ~3)

    def code(self, address: int) -> bytes:
        """Return the halfword at an address, which must be constant."""
        section = self._image.section_at(address)
        if section is None or address + 2 > section.end or address & ~3 in self.written:
            raise LiftError(f"it runs into {address:#x}, where the file has no code")
        offset = address - section.address
        return section.data[offset : offset + 2]

    def name(self, address: int) -> str:
        """Name the cell at an aligned address."""
        for array, width in (("y", self._signature.bits_out), ("x", self._signature.bits_in)):
            if (index := self._index(array, address)) is not None:
                return f"{array}[{index // width}][{index % width}]"
        if self._frame.start <= address < self._frame.stack:
            return f"the stack, {self._frame.stack - address} bytes down"
        return f"{address:#x}"

    def _index(self, array: str, address: int) -> int | None:
        start, count = self._arrays[array]
        return (address - start) // 4 if start <= address < start + 4 * count else None

    def _cell(self, address: int) -> list[Byte]:
        if address not in self._cells:
            word = self._initial(address)
            self._cells[address] = [(word, byte) for byte in range(4)]
        return self._cells[address]

    def _initial(self, address: int) -> int:
        words, frame = self._words, self._frame
        if (index := self._index("x", address)) is not None:
            return words.input(index, Source.SHARE)
        if (index := self._index("rnd", address)) is not None:
            return words.input(self._arrays["x"][1] + index, Source.RANDOM)
        if frame.start <= address < frame.stack or self._index("y", address) is not None:
            return words.public()
        places = [(at, self._image.section_at(at)) for at in range(address, address + 4)]
        if not any(section for _, section in places):
            raise LiftError(self._stray(address))
        data = bytes(s.data[at - s.address] if s else 0 for at, s in places)
        # An earlier call, or any other code, may have changed a variable.
        variable = any(section and section.writable for _, section in places)
        return (words.public if variable else words.constant)(int.from_bytes(data, "little"))

    def _stray(self, address: int) -> str:
        sizes = {
            "x": "--shares and --bits-in",
            "y": "--shares and --bits-out",
            "rnd": "--random-bits",
        }
        near = [(start, name) for name, (start, _) in self._arrays.items() if start <= address]
        if not near or address >= self._frame.end:
            return (
                f"it reaches {address:#x}, outside its arguments, its stack and the file. "
                "Take all randomness from rnd, and touch no device"
            )
        start, name = max(near)
        return (
            f"it reaches word {(address - start) // 4} of {name}, which has "
            f"{self._arrays[name][1]}. Check {sizes[name]}"
        )
