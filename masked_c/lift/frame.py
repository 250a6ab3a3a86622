"""Where the stack and the arguments of a call lie when we run it, and what to call each place."""

from __future__ import annotations

from sharesmith._masked_c.lift.call import REGISTER_ARGUMENTS, Argument, Buffer, Call, Pointer, Role
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.places import CORE_PLACES, cell_address

STACK_BYTES = 1 << 20
_PAGE = 0x1000
# An address this far before or after a buffer is taken for an overrun of it.
_BEFORE, _AFTER = 64, 1 << 15


class Frame:
    """Memory where the program has nothing. The stack grows down from `stack`, to `start`."""

    def __init__(self, image: Image, call: Call) -> None:
        self.call = call
        self.buffers = (*call.outputs, *call.inputs)
        self.areas = call.surroundings.areas if call.surroundings else ()
        self._image = image
        last = max([call.caller, *(span.stop for each in self.buffers for span in each.regions)])
        size = STACK_BYTES + (last + _AFTER) // _PAGE * _PAGE
        self.start = image.free_space(size)
        self.stack, self.end = self.start + STACK_BYTES, self.start + size
        self.caller = self.stack + call.caller
        self.callback = self.stack + call.callback.position if call.callback else None

    def value(self, argument: Argument) -> int:
        return self.stack + argument.position if isinstance(argument, Pointer) else argument

    def spans(self, buffer: Buffer) -> list[range]:
        return [self.addresses(span) for span in buffer.spans]

    def addresses(self, positions: range) -> range:
        return range(self.stack + positions.start, self.stack + positions.stop)

    def struct_words(self) -> dict[int, int]:
        """Return the fields of the structs, by address."""
        return {
            self.stack + struct.position + 4 * index: self.value(field)
            for struct in self.call.structs
            for index, field in enumerate(struct.fields)
        }

    def place_name(self, place: int) -> str:
        """Name a register, a latch or a cell of memory."""
        if place < len(CORE_PLACES):
            return CORE_PLACES[place]
        address = cell_address(place)
        if self.start <= address < self.stack:
            return f"the stack, {self.stack - address} bytes down"
        for buffer in self.buffers:
            for share, span in enumerate(self.spans(buffer)):
                if span and span.start - 4 < address < span.stop:
                    return buffer.describe(share, max(0, address - span.start))
        for area in self.areas:
            if 0 <= (byte := address - self.stack - area.position) < area.size:
                return f"{area.name}+{byte}"
        if self.call.surroundings and (variable := self._image.variable_at(address)):
            return f"{variable.name}+{address - variable.address}"
        return f"{address:#x}"

    def stray(self, address: int) -> str:
        """Say what is wrong with an address at which there is no memory."""
        position = address - self.stack
        if self.call.surroundings:
            return self._outside_areas(position)
        near = [
            (position - region.start, index, buffer)
            for buffer in (*self.call.inputs, *self.call.outputs)
            for index, region in enumerate(buffer.regions)
            if region.start - _BEFORE <= position < region.stop + _AFTER
        ]
        if near:
            byte, index, buffer = min(near, key=lambda found: found[0])
            advice = f". Check {buffer.advice}" if buffer.advice else ""
            return f"it reaches {buffer.describe_overrun(index, byte)}{advice}"
        sources = [buffer.name for buffer in self.call.inputs if buffer.role is Role.RANDOM]
        return (
            f"it reaches {address:#x}, outside its arguments, its stack and the file. "
            f"Take all randomness from {' or '.join(sources) or 'the callback'}, and touch no "
            "device"
        )

    def _outside_areas(self, position: int) -> str:
        for area in self.areas:
            if -_AFTER <= (byte := position - area.position) < area.size + _AFTER:
                return (
                    f"it reaches byte {byte} of the buffer {area.name}, which has {area.size}. "
                    "Correct its size in the set-up, or the code"
                )
        if 0 <= position < _PAGE:
            return (
                f"it reaches argument {position // 4 + REGISTER_ARGUMENTS}, counted from 0, and "
                f"the set-up gives {len(self.call.arguments)}. Add it to 'arguments'"
            )
        return (
            f"it reaches {self.stack + position:#x}, outside its buffers, its stack and the file. "
            "If that is a device's register, name it under [sources] or [words]"
        )
