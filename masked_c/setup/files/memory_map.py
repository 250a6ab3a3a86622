"""The places that a set-up names, and who has taken each of their bytes."""

from __future__ import annotations

import re
from typing import NamedTuple

from sharesmith._base.document import Entry
from sharesmith._base.errors import InputError, suggestion
from sharesmith._masked_c.lift.call import ARGUMENTS, RETURNED, Area, Argument, Layout, Pointer
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.setup.files.described import MAX_BYTES

MAX_BUFFERS = 256
_GAP = 1 << 16
"""Between buffers, so that an overrun of one does not reach the next."""
_NUMBER = r"0x[0-9a-fA-F]{1,8}|0|[1-9][0-9]{0,9}"
_PLACE = re.compile(
    rf"(?P<name>[\w.$]+)(?: *\+ *(?P<offset>{_NUMBER}))?"
    rf"(?: +(?P<way>rol|ror) +(?P<bits>[0-9]{{1,2}}))?"
)
_RESERVED = re.compile(r"arg[0-9]+|return|value|[0-9].*")


class Place(NamedTuple):
    """`room` is the bytes from `start` to the end of what holds it."""

    kind: str
    start: Argument
    room: int
    rotation: int


class MemoryMap:
    def __init__(self, image: Image, buffers: dict[str, Entry], arguments: int) -> None:
        self._image, self._arguments = image, arguments
        self.areas: dict[str, Area] = {}
        self.end = 2 * _GAP
        self._owners: dict[tuple[bool, bool, int], str] = {}
        for name, entry in buffers.items():
            if _RESERVED.fullmatch(name) or not re.fullmatch(r"\w+", name):
                raise entry.error(f"{name!r} cannot name a buffer. Choose another word.")
            if image.has(name):
                raise entry.error(
                    f"{name} is a symbol of {image.path.name}. A global variable needs no line "
                    "under [buffers]; give a buffer another name."
                )
            if len(self.areas) == MAX_BUFFERS:
                raise entry.error(f"A set-up may have {MAX_BUFFERS} buffers.")
            self.areas[name] = Area(name, self.end, entry.integer(1, MAX_BYTES))
            self.end += (self.areas[name].size // _GAP + 2) * _GAP
            if sum(area.size for area in self.areas.values()) > MAX_BYTES:
                raise entry.error(f"The buffers may have {MAX_BYTES:,} bytes in all.")

    def place(self, entry: Entry, text: str, kinds: tuple[str, ...]) -> Place:
        """Read a place of one of some kinds. `entry` is blamed for a fault."""
        if not (found := _PLACE.fullmatch(text.strip())) or int(found["bits"] or 0) > 31:
            raise entry.error(
                f'{text[:60]!r} is no place. Write one like "state", "state+8" or "state+8 rol 5".'
            )
        name, offset = found["name"], int(found["offset"] or "0", 0)
        kind, start, size = self._holder(entry, name)
        if kind not in kinds:
            raise entry.error(f"{name} is {kind}, and here only {' or '.join(kinds)} will do.")
        if offset > size:
            raise entry.error(f"{text} lies past the end of {name}, which has {size} bytes.")
        start = Pointer(start.position + offset) if isinstance(start, Pointer) else start + offset
        rotation = int(found["bits"] or 0) * (1 if found["way"] == "rol" else -1) % 32
        return Place(kind, start, size - offset, rotation)

    def _holder(self, entry: Entry, name: str) -> tuple[str, Argument, int]:
        if area := self.areas.get(name):
            return BUFFER, Pointer(area.position), area.size
        if found := re.fullmatch(r"arg([0-9]{1,4})", name):
            index = int(found[1])
            return ARGUMENT, Pointer(ARGUMENTS + 4 * index), 4 * max(0, self._arguments - index)
        if name == "return":
            return RESULT, Pointer(RETURNED), 8
        if re.fullmatch(r"0x[0-9a-fA-F]{1,8}", name):
            if self._image.section_at(int(name, 16)) or int(name, 16) % 4:
                raise entry.error(
                    f"{name} is not aligned, or lies within {self._image.path.name}. Name a "
                    "variable by its symbol."
                )
            return DEVICE, int(name, 16), 4
        if not self._image.has(name):
            known = [*self.areas, *self._image.names("STT_OBJECT")]
            hint = suggestion(name, known) or " Give a buffer its size under [buffers]."
            raise entry.error(
                f"{name} is no buffer, and no symbol of {self._image.path.name}.{hint}"
            )
        try:
            address, size = self._image.symbol(name)
        except InputError as error:
            raise entry.error(str(error)) from None
        section = self._image.section_at(address)
        if section is None or not section.writable:
            return CONSTANT, address, size
        return VARIABLE, address, min(size, section.end - address)

    def layout(
        self,
        entry: Entry,
        text: str,
        owner: str,
        shape: tuple[int, int, int],
        kinds: tuple[str, ...],
    ) -> Layout:
        """Take the bytes of one share. `shape` is its size, its piece and its stride."""
        (size, piece, stride), place = shape, self.place(entry, text, kinds)
        layout = Layout(text.strip(), place.start, piece, stride, place.rotation)
        if (needed := layout.offset(size - 1) + 1) > place.room:
            raise entry.error(
                f"{owner} needs {needed} bytes from {text}, and there are only {place.room}. "
                "Correct the sizes."
            )
        if place.rotation and size % 4:
            raise entry.error(f"Only whole words rotate, and {owner} has {size} bytes.")
        if len(self._owners) + size > 4 * MAX_BYTES:
            raise entry.error(f"The values of a set-up may have {4 * MAX_BYTES:,} bytes in all.")
        is_output = RESULT in kinds
        for byte in range(size):
            key = is_output, *_key(place.start, layout.offset(byte))
            if key in self._owners:
                raise entry.error(
                    f"{owner} at {text} overlaps {self._owners[key]}. Two "
                    f"{'outputs' if is_output else 'inputs'} cannot share a byte."
                )
            self._owners[key] = owner
        return layout

    def is_taken(self, start: Argument, size: int) -> bool:
        """Whether an input has one of some bytes."""
        return any((False, *_key(start, byte)) in self._owners for byte in range(size))


def _key(start: Argument, offset: int) -> tuple[bool, int]:
    if isinstance(start, Pointer):
        return True, start.position + offset
    return False, start + offset


BUFFER, VARIABLE, CONSTANT = "a buffer", "a writable variable", "read-only"
ARGUMENT, RESULT, DEVICE = "an argument", "the returned value", "a device's address"
