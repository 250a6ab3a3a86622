"""Writes a routine's instructions, and clears a place first where two words must not meet in it.

r0 is the pointer `s` and r1 the pointer `p`. r0 never holds a share, so it is also what clears.
Where an instruction may or may not clear a place, this takes it that the place keeps its word.
"""

from __future__ import annotations

from sharesmith._base.errors import InputError
from sharesmith._masked_c.emit.cipher.routines import Routine
from sharesmith._masked_c.thumb.graph import ONES, Cell
from sharesmith._masked_c.thumb.hazards import PUBLIC, Hazards
from sharesmith._masked_c.thumb.sbox_writer import register_name, saving
from sharesmith._masked_c.thumb.select import Operation, is_immediate

MAX_SLOTS = 1024
_SCRATCH = (1, 2, 3, 12, 14)
_ALU = ("A", "B", "result")
_NARROW_STACK_REACH = 1020
_LITERAL_REACH = {False: 160, True: 480}


class Writer:
    """Tracks the last word in each register, latch and cell, as the leakage model does."""

    def __init__(self, routine: Routine, hazards: Hazards, wide: bool) -> None:
        self._routine, self._hazards, self._wide = routine, hazards, wide
        self._reach = 4096 if wide else 128
        self._pointers = {"s": 0, "p": 0}
        self._latches: dict[str, int] = {}
        self._first_literal: int | None = None
        self.lines: list[str] = []
        self.registers: dict[int, int] = {}
        self.cells = dict(routine.graph.loads)

    def fits(self, register: int, value: int) -> bool:
        return self._hazards.may_meet(self.registers.get(register, PUBLIC), value)

    def fits_cell(self, cell: Cell, value: int) -> bool:
        return self._hazards.may_meet(self.cells.get(cell, PUBLIC), value)

    def fits_latches(self, words: dict[str, int]) -> bool:
        meet = self._hazards.may_meet
        return all(meet(self._latches.get(name, PUBLIC), word) for name, word in words.items())

    def compute(self, operation: Operation, into: int, sources: list[int]) -> None:
        """On Thumb-1, the first of two sources must be `into`."""
        name, value, words, shift, immediate = operation
        passing = {"result": value, "A" if immediate is not None else "B": words[-1]}
        if len(words) == 2:
            passing["A"] = words[0]
        if shift or name in ("ror", "rev"):
            passing["shifter"] = words[-1 if shift else 0]
        if into not in sources and not self.fits(into, value):
            self._clear_register(into)
        if not self.fits_latches(passing):
            self._clear_latches(not self.fits_latches({"shifter": passing.get("shifter", PUBLIC)}))
        operands = [
            *map(register_name, sources),
            *([f"#{immediate:#x}"] if immediate is not None else []),
        ]
        if shift:
            operands.append(f"#{shift[1]}" if shift[0] == name else f"{shift[0]} #{shift[1]}")
        # The 16-bit forms set the flags from the result, so two shares would meet there.
        short = self._routine.shares == 1 and max(into, *sources) < 8 and immediate is None
        short = short and (name in ("lsl", "lsr") or (sources[0] == into and not shift))
        self._write(name + "s" * ((short or not self._wide) and name != "rev"), into, *operands)
        self._latches.update(passing)
        self.registers[into] = value

    def move(self, into: int, source: int) -> None:
        value = self.registers[source]
        if not self.fits(into, value):
            self._clear_register(into)
        if not self.fits_latches({"B": value, "result": value}):
            self._clear_latches(shifter=False)
        self._write("mov", into, register_name(source))
        self._latches["B"] = self._latches["result"] = self.registers[into] = value

    def constant(self, into: int, value: int, number: int) -> None:
        if number < 0x100 and into < 8:
            self._write("movs", into, f"#{number}")
        elif self._wide and (number < 0x10000 or is_immediate(number)):
            self._write("mov", into, f"#{number:#x}")
        elif self._wide and (number == ONES or is_immediate(number ^ ONES)):
            self._write("mvn", into, f"#{number ^ ONES:#x}")
        else:
            self._first_literal = self._first_literal or len(self.lines) + 1
            self._write("ldr", into, f"={number:#x}")
        self.registers[into] = value

    def load(self, into: int, cell: Cell, value: int) -> None:
        if not (self.fits_latches({"bus": value, "loaded": value}) and self.fits(into, value)):
            self._write("ldr", into, "[pc, #0]")
        self._access("ldr", [into], cell)
        self._latches["bus"] = self._latches["loaded"] = self.registers[into] = value

    def store(self, source: int, cell: Cell) -> None:
        value = self.registers[source]
        passing = dict.fromkeys(("B", "bus", "stored"), value)
        fits = self.fits_latches(passing) and self.fits_cell(cell, value)
        self._access("str", [source] if fits else [0, source], cell)
        self._latches.update(passing)
        self.cells[cell] = value

    def keep_literals_in_reach(self, coming: int = 0) -> None:
        """Place the constants here, if they might be too far after `coming` more instructions."""
        distance = len(self.lines) + coming - (self._first_literal or 0)
        if self._first_literal and distance > _LITERAL_REACH[self._wide]:
            self.lines += ["b 1f", ".ltorg", "1:"]
            self._first_literal = None

    def framed(self, slots: int, masked: bool) -> tuple[list[str], int]:
        """Return the whole routine, and the bytes of stack that it takes."""
        if slots > MAX_SLOTS:
            raise InputError(
                f"The Cortex-M code would keep more than {MAX_SLOTS:,} words on the stack. "
                "Use a smaller S-box, or split the largest assignment."
            )
        saved = [*map(register_name, sorted(set(self.registers) - set(_SCRATCH)))]
        entry, leave = saving(saved, hold=masked)
        # Pushes make the frame, and so replace what the random source may have left there.
        entry += _pushes(slots, 8) if masked else self._move_stack("sub", slots)
        if masked:
            # An interrupt may have brought the same into the latches.
            entry += ["ldr r2, [sp]", *self._latch_clearing(shifter=True)]
        self.keep_literals_in_reach(slots // 4)
        self.lines += self._move_stack("add", slots)
        if masked:
            self._wipe(max(slots, 1))
        pool = [".ltorg"] if self._first_literal else []
        return entry + self.lines + leave + pool, 4 * (max(slots, 1) + len(saved) + 1 + masked)

    def _wipe(self, slots: int) -> None:
        """Leave no share in a scratch register, a latch or the stack. The pop clears the rest."""
        for register in _SCRATCH:
            if not self._hazards.is_public(self.registers.get(register, PUBLIC)):
                self.constant(register, PUBLIC, 0)
        self.lines += [*_pushes(slots, 4), *self._move_stack("add", slots)]
        self._clear_latches(not self._hazards.is_public(self._latches.get("shifter", PUBLIC)))

    def _move_stack(self, name: str, slots: int) -> list[str]:
        step = 1023 if self._wide else 127
        return [f"{name} sp, #{4 * min(step, slots - done)}" for done in range(0, slots, step)]

    def _access(self, name: str, registers: list[int], cell: Cell) -> None:
        offset = 4 * self._routine.offset(cell)
        far = cell.area == "stack" and not self._wide and offset > _NARROW_STACK_REACH
        if far:
            self.lines += ["mov r12, r0", f"add r0, sp, #{_NARROW_STACK_REACH}"]
            self._advance(0, offset - _NARROW_STACK_REACH)
            address = "[r0]"
        elif cell.area == "stack":
            address = f"[sp, #{offset}]"
        else:
            pointer, distance = int(cell.area == "p"), offset - self._pointers[cell.area]
            if not 0 <= distance < self._reach:
                move = max(distance - self._reach // 2, -self._pointers[cell.area])
                self._advance(pointer, move)
                self._pointers[cell.area] += move
            address = f"[r{pointer}, #{offset - self._pointers[cell.area]}]"
        for register in registers:
            self._write(name, register, address)
        self.lines += ["mov r0, r12"] * far

    def _advance(self, pointer: int, distance: int) -> None:
        step = 4092 if self._wide else 252
        name = ("add" if distance > 0 else "sub") + ("w" if self._wide else "s")
        for done in range(0, abs(distance), step):
            self._write(name, pointer, f"r{pointer}", f"#{min(step, abs(distance) - done)}")

    def _clear_register(self, register: int) -> None:
        if self._wide:
            self._write("eor", register, "r0", "r0")
            self._latches.update(dict.fromkeys(_ALU, PUBLIC))
        else:
            self._write("mov", register, "r0")
            self._latches["B"] = self._latches["result"] = PUBLIC

    def _latch_clearing(self, shifter: bool) -> list[str]:
        if shifter and self._wide:
            return ["cmp r0, r0, lsl #1"]
        return ["rev r0, r0"] * 2 * shifter + ["cmp r0, r0"]

    def _clear_latches(self, shifter: bool) -> None:
        self.lines += self._latch_clearing(shifter)
        self._latches.update(dict.fromkeys((*_ALU, *["shifter"] * shifter), PUBLIC))

    def _write(self, name: str, register: int, *operands: str) -> None:
        self.lines.append(f"{name} {', '.join([register_name(register), *operands])}")


def _pushes(words: int, most: int) -> list[str]:
    counts = (min(most, words - done) for done in range(0, words, most))
    return [f"push {{r0-r{count - 1}}}" if count > 1 else "push {r0}" for count in counts]
