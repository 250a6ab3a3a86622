"""Writes Thumb instructions, and clears a place first where two words must not meet in it.

r0 never holds a share: it is the pointer y, or the base of a far address, and what clears.
The word at sp keeps y, and is what a clearing load reads.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from sharesmith._base.errors import InputError
from sharesmith._masked_c.emit.pinning import HOLD, RELEASE
from sharesmith._masked_c.thumb.sbox_graph import ZERO, Kind
from sharesmith._masked_c.thumb.sbox_hazards import Hazards

Area = Literal["y", "x", "rnd", "stack"]
_LINK = 14
_SCRATCH = (1, 2, 3, 12, _LINK)
_MAX_OFFSET = 255 << 7


class Cell(NamedTuple):
    """A word of memory."""

    area: Area
    position: int


@dataclass(frozen=True)
class InstructionSet:
    """`reach` is the span of bytes that one load reaches from a register, and from sp."""

    wide: bool
    registers: tuple[int, ...]
    pointers: dict[Area, int]
    reach: int
    stack_reach: int


THUMB1 = InstructionSet(False, (2, 3, 1, 4, 5, 6, 7), {"x": 1, "rnd": 12}, 128, 1024)
THUMB2 = InstructionSet(
    True, (3, 2, 1, 4, 5, 6, 7, 12, 14, 8, 9, 10, 11), {"x": 1, "rnd": 2}, 4096, 4096
)


def register_name(register: int) -> str:
    return "lr" if register == _LINK else f"r{register}"


def saving(registers: list[str], hold: bool) -> tuple[list[str], list[str]]:
    """Return the first and the last instructions of a routine. With `hold`, no interrupt comes."""
    if not hold:
        pushed, popped = (", ".join([*registers, link]) for link in ("lr", "pc"))
        return [f"push {{{pushed}}}"], [f"pop {{{popped}}}"]
    kept = ", ".join(["r3", *registers])
    return [*HOLD, f"push {{{kept}, lr}}"], [f"pop {{{kept}}}", *RELEASE]


class Writer:
    """Tracks the last word in each register, latch and cell, as the leakage model does."""

    def __init__(self, target: InstructionSet, hazards: Hazards, masked: bool) -> None:
        self._target, self._masked = target, masked
        self._may_meet = hazards.may_meet
        self._pending: list[str] = []
        self._latches = (ZERO, ZERO, ZERO)  # first operand, second operand, result
        self._bus = self._loaded = self._stored = self._flags = ZERO
        self._base: tuple[Area, int] = ("y", 0)
        self._reads_anchor = False
        self._reads_rnd = False
        self.registers: dict[int, int] = {}
        self.cells: dict[Cell, int] = {}

    def take(self) -> list[str]:
        """Return the instructions written since the last call."""
        taken, self._pending = self._pending, []
        return taken

    def fits(self, register: int, value: int) -> bool:
        return self._may_meet(self.registers.get(register, ZERO), value)

    def fits_cell(self, cell: Cell, value: int) -> bool:
        return self._may_meet(self.cells.get(cell, ZERO), value)

    def fits_latches(self, first: int | None, second: int | None, result: int | None) -> bool:
        return all(
            new is None or self._may_meet(old, new)
            for old, new in zip(self._latches, (first, second, result), strict=True)
        )

    def compute(
        self, kind: Kind | Literal["mov"], into: int, sources: list[int], value: int
    ) -> None:
        """Write `into = kind(sources)`. On Thumb-1, the first of two sources must be `into`."""
        first = self.registers[sources[0]] if len(sources) == 2 else None
        second = self.registers[sources[-1]]
        if into not in sources and not self.fits(into, value):
            self._clear_register(into)
        if not self.fits_latches(first, second, value):
            self._clear_latches()
        two_operands = len(sources) == 1 or (sources[0] == into and kind != "orn")
        # The 16-bit forms set the flags, and N is a bit of the result: avoid them where they meet.
        narrow = not self._target.wide or (
            two_operands and max(into, *sources) < 8 and self._may_meet(self._flags, value)
        )
        self._flags = value if narrow else self._flags
        names = [into, sources[-1]] if narrow else [into, *sources]
        self._write(kind + "s" * narrow, *map(register_name, names))
        self._latch(first, second, value)
        self.registers[into] = value

    def zero(self, register: int) -> None:
        self._write("movs" if register < 8 else "mov", register_name(register), "#0")
        self._latch(None, None, ZERO)
        self.registers[register] = ZERO

    def load(self, into: int, cell: Cell, value: int) -> None:
        address = self._address(cell)
        fits = self._may_meet(self._bus, value) and self._may_meet(self._loaded, value)
        if not (fits and self.fits(into, value)):
            self._load_anchor(into)
        self._write("ldr", register_name(into), address)
        self._bus = self._loaded = self.registers[into] = value

    def store(self, source: int, cell: Cell) -> None:
        value = self.registers[source]
        address = self._address(cell)
        fits = self._may_meet(self._bus, value) and self._may_meet(self._stored, value)
        fits = fits and self.fits_latches(None, value, None) and self.fits_cell(cell, value)
        # The caller may have left anything in y, such as the shares of an earlier round.
        if not fits or (cell.area == "y" and self._masked):
            self._write("str", "r0", address)
        self._write("str", register_name(source), address)
        self._latch(None, value, None)
        self._bus = self._stored = self.cells[cell] = value

    def frame(self) -> tuple[list[str], list[str], int]:
        """Return the entry code, the exit code, and the bytes of stack that the function takes."""
        slots = max((cell.position for cell in self.cells if cell.area == "stack"), default=0)
        words = slots + 1 if slots or self._reads_anchor else 0
        if self._masked:
            self._wipe(slots)
        saved = [*map(register_name, sorted(set(self.registers) - set(_SCRATCH)))]
        save, restore = saving(saved, self._masked)
        step = 4092 if self._target.wide else 508
        moves = [min(step, 4 * words - done) for done in range(0, 4 * words, step)]
        entry = [*save, *(f"sub sp, #{move}" for move in moves)]
        if self._reads_anchor:
            entry.append("str r0, [sp]")
        if self._reads_rnd and self._target.pointers["rnd"] != 2:
            entry.append(f"mov r{self._target.pointers['rnd']}, r2")
        leave = [*self.take(), *(f"add sp, #{move}" for move in moves), *restore]
        return entry, leave, 4 * (words + len(saved) + 1 + self._masked * (1 + (not slots)))

    def _wipe(self, slots: int) -> None:
        """Leave no share in a scratch register, a latch or the stack. The pop clears the rest."""
        width = min(range(3, 8), key=lambda count: count + -(-slots // count))
        zeros = list(range(1, 1 + min(width, slots)))
        for register in sorted({*zeros, *(r for r in _SCRATCH if self.registers.get(r))}):
            self.zero(register)
        if slots:
            self._write("add", "r0", "sp", "#4")
            self._latch(ZERO, ZERO, ZERO)  # the stores that follow clear the second operand
        for done in range(0, slots, width):
            self._write("stmia", "r0!", f"{{{', '.join(f'r{r}' for r in zeros[: slots - done])}}}")
        if not slots:
            self._write("push", "{r0}")
            self._write("pop", "{r0}")
        if any(self._latches) or not zeros:
            self._clear_latches()

    def _address(self, cell: Cell) -> str:
        """Return an operand for a cell, after pointing r0 near it if nothing else reaches it."""
        target, offset = self._target, 4 * cell.position
        if offset > _MAX_OFFSET:
            raise InputError(
                f"The Cortex-M code would need more than {_MAX_OFFSET:,} bytes of {cell.area}. "
                "Use a smaller S-box or fewer shares."
            )
        self._reads_rnd |= cell.area == "rnd"
        pointer = target.pointers.get(cell.area)
        base = "sp" if cell.area == "stack" else f"r{pointer}"
        reach = target.stack_reach if cell.area == "stack" else target.reach
        if cell.area == "y" or offset >= reach or (pointer or 0) >= 8:
            start = offset - offset % target.reach
            if self._base != (cell.area, start):
                self._point(cell.area, base, start)
            base, offset = "r0", offset - start
        return f"[{base}, #{offset}]" if offset else f"[{base}]"

    def _point(self, area: Area, base: str, start: int) -> None:
        self._base = (area, start)
        if area == "y":
            self._load_anchor(0)
            base = "r0"
        else:
            self._reads_anchor = True
        if start and (self._target.wide or area == "y"):
            self._write("adds", "r0", base, f"#{start}")
            self._latch(ZERO, None, ZERO)
        elif start:
            self._write("movs", "r0", f"#{start >> 7}")
            self._write("lsls", "r0", "r0", "#7")
            self._write("add", "r0", base)
            self._latch(ZERO, ZERO, ZERO)
        elif area != "y":
            self._write("mov", "r0", base)
            self._latch(None, ZERO, None)  # the flags still tell of the last result

    def _load_anchor(self, register: int) -> None:
        self._write("ldr", register_name(register), "[sp]")
        self._reads_anchor = True
        self._bus = self._loaded = ZERO

    def _clear_register(self, register: int) -> None:
        if self._target.wide:
            self._write("eor", register_name(register), "r0", "r0")
            self._latch(ZERO, ZERO, ZERO)
        else:
            self._write("movs", register_name(register), "r0")
            self._latch(None, ZERO, ZERO)

    def _clear_latches(self) -> None:
        self._write("cmp", "r0", "r0")
        self._latch(ZERO, ZERO, ZERO)

    def _latch(self, first: int | None, second: int | None, result: int | None) -> None:
        old = self._latches
        self._latches = (
            old[0] if first is None else first,
            old[1] if second is None else second,
            old[2] if result is None else result,
        )

    def _write(self, mnemonic: str, *operands: str) -> None:
        self._pending.append(f"{mnemonic} {', '.join(operands)}")
