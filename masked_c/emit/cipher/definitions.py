"""Defines the routines that touch shares: in C for the portable file, or in pinned assembly.

The control code calls each as `NAME(w)`, which in both files is a macro below the routine.
"""

from __future__ import annotations

from collections.abc import Iterator

from sharesmith._masked_c.emit import pinning
from sharesmith._masked_c.emit.cipher.calls import SharedWork, comments
from sharesmith._masked_c.emit.cipher.control import Control
from sharesmith._masked_c.emit.cipher.routines import refresh
from sharesmith._masked_c.emit.cipher.steps import Box
from sharesmith._masked_c.emit.pinning import function_text
from sharesmith._masked_c.thumb.allocate import Assembly, assemble
from sharesmith._masked_c.thumb.graph import Cell, Routine
from sharesmith._masked_c.thumb.portable import CellName, statements
from sharesmith._masked_c.thumb.select import Mark, Store

_CODE_WIDTH = 40


class Definitions:
    """`held` is the most instructions that a routine runs with interrupts off: Thumb-2, Thumb-1."""

    def __init__(self, control: Control, top: str) -> None:
        self._top, self._workspace = top, control.workspace
        self._assembled: dict[object, str] = {}
        self.portable: list[str] = []
        self.pinned: list[str] = []
        self.held = [0, 0]
        for name, mask in control.library.refreshes.items():
            self._refresh(name, mask)
        for name, work in control.library.shared.items():
            self._shared(name, work)

    def _refresh(self, name: str, mask: int) -> None:
        shares = self._workspace.shares
        routine = refresh(mask, shares)
        cells = {Cell("s", k): CellName(f"word[{k}]", f"share{k}") for k in range(shares)}
        cells |= _array("masks", shares - 1)
        above = [f"/* Adds a fresh sharing of zero to the bits {mask:#010x} of a word. */"]
        head = f"static NOINLINE void {name}(shared_word word, const uint32_t *masks)"
        self.portable.append(function_text(head, statements(routine, cells), above))
        code = self._assembly(name, routine, cells, [])
        self.pinned.append("\n".join([*above, f"PINNED refresher {name};", code]))

    def _shared(self, name: str, work: SharedWork) -> None:
        routine, stages = work.routine(self._workspace), list(_stages(work))
        cells = self._workspace.cell_names("k" if work.each_share else "")
        if work.fresh_words:
            cells |= _array("w->fresh", work.fresh_words + 1)
        above = comments(step.purpose.origin for step in work.steps)
        own = f"{self._top}_do_{name}"

        head = f"static NOINLINE void {own}(work *w{', size_t k' * work.each_share})"
        body = statements(routine, cells, stages)
        call = f"each_share(w, {own})" if work.each_share else f"{own}(w)"
        self.portable.append(f"{function_text(head, body, above)}\n{_macro(name, call)}")

        symbol = self._assembled.setdefault(routine.identity(), own)
        if symbol == own:
            above += [f"PINNED routine {own};", self._assembly(own, routine, cells, stages)]
        else:
            above.append(
                "/* This takes the same instructions as a routine above, and so calls that. */"
            )
        word = cells[Cell("s", routine.base)].address.rpartition("[")[0]
        plain = "w->fresh" if work.fresh_words else "&w->plain"
        call = f"each_share(w, {symbol}, {word})"
        call = call if work.each_share else f"HELD({symbol}({word}, {plain}))"
        self.pinned.append("\n".join([*above, _macro(name, call)]))

    def _assembly(
        self, name: str, routine: Routine, cells: dict[Cell, CellName], stages: list[str]
    ) -> str:
        label = name.replace(self._top, f"{self._top}_cut", 1)
        sources = []
        for index, wide in enumerate((True, False)):
            assembly = assemble(routine, label, wide, self._workspace.shares > 1)
            self.held[index] = max(self.held[index], pinning.held_instructions(assembly.lines))
            sources.append(list(_annotated(assembly, routine, cells, stages)))
        return pinning.routine(name, *sources)


def _annotated(
    assembly: Assembly, routine: Routine, cells: dict[Cell, CellName], stages: list[str]
) -> Iterator[str]:
    """Yield source lines, whose comments name the words of memory that they use and set."""
    yield from pinning.asm_lines(assembly.entry)
    yield "    /* Body */"
    code: list[str] = []
    notes: dict[str, None] = {}
    for item, instructions in assembly.body:
        if isinstance(item, Mark):
            yield from pinning.asm_lines(code, ", ".join(notes))
            yield f"    /* {stages[item.cut - 1]} */"
            yield from pinning.asm_lines(instructions)
            code, notes = [], {}
            continue
        code += instructions
        used = (routine.graph.nodes[value].cell for value in item.sources)
        notes |= dict.fromkeys(_short(cells[cell]) for cell in used if cell)
        if isinstance(item, Store):
            notes[f"sets {_short(cells[item.cell])}"] = None
        if len("; ".join(code)) > _CODE_WIDTH or isinstance(item, Store):
            yield from pinning.asm_lines(code, ", ".join(notes))
            code, notes = [], {}
    yield from pinning.asm_lines(code, ", ".join(notes))
    yield "    /* Exit */"
    yield from pinning.asm_lines(assembly.leave)


def _short(cell: CellName) -> str:
    return cell.address.rpartition(".")[2].removeprefix("w->")


def _array(name: str, count: int) -> dict[Cell, CellName]:
    return {Cell("p", k): CellName(f"{name}[{k}]", f"mask{k}") for k in range(count)}


def _macro(name: str, call: str) -> str:
    return f"#define {name}(w) \\\n    {call}"


def _stages(work: SharedWork) -> Iterator[str]:
    """Name the stage that ends at each cut of the routine."""
    for box in (step for step in work.steps if isinstance(step, Box)):
        count = box.circuit.latency + 1
        for stage in range(1, count + 1):
            yield f"{box.purpose.action}: end of stage {stage} of {count}"
