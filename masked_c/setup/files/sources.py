"""A proof takes a random function on trust, but not one that is bound to repeat itself."""

from __future__ import annotations

from sharesmith._base.document import Entry
from sharesmith._base.errors import InputError
from sharesmith._masked_c.lift.call import (
    REGISTER_ARGUMENTS,
    Area,
    Argument,
    Call,
    Pointer,
    RandomFunction,
    Surroundings,
)
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.lift import lift
from sharesmith._masked_c.lift.places import CORE_PLACES

_STEPS = 100_000
_AREA, _CALLER = Area("random", 0x1000, 16), 0x2000


def require_state(entry: Entry, image: Image, source: RandomFunction) -> None:
    """Refuse a function that returns without changing a variable or reading a device."""
    arguments: list[Argument] = []
    if source.fills:
        pointer, count, item = source.fills
        given: dict[int, Argument] = {pointer: Pointer(_AREA.position), count: _AREA.size // item}
        # Any other argument may point to its state, and then the run stops at that address.
        arguments = [
            given.get(register, ~3 & 0xFFFF_FFFF) for register in range(REGISTER_ARGUMENTS)
        ]
    around = Surroundings(areas=(_AREA,), loads_zeros=True)
    call = Call(source.name, tuple(arguments), (), (), _CALLER, _STEPS, "", surroundings=around)
    try:
        run = lift(image, call)
    except InputError:
        return
    places = run.trace.transitions[:, 1].tolist()
    if not any(
        image.variable_at(4 * (place - len(CORE_PLACES)) + byte)
        for place in set(places)
        if place >= len(CORE_PLACES)
        for byte in range(4)
    ):
        raise entry.error(
            f"{source.name} changes no variable and reads no device, so it gives the same bits "
            "each time. Link the real source. If it reads a variable that something else "
            'refills, name that variable as a "register".'
        )
