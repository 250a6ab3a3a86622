"""The parts of a netlist while it is being read: in any order, and with their own clocks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell, FlipFlop, Port

UNDEFINED = -1
"""The net of an x value, or of a pin that is not connected."""


@dataclass(frozen=True)
class Control:
    """A flip-flop loads as `clock` goes to `level`, and a latch is open while it is there.

    `resets` has the value that each asynchronous reset gives, and `shown` is the output after them.
    """

    clock: int
    level: int
    shown: int
    resets: Mapping[int, int] = field(default_factory=dict)


class Draft:
    """Cells, flip-flops, latches and controls are all found by the net that they drive."""

    def __init__(self, top: str, nets: int, place: str) -> None:
        self.top = top
        self.place = place
        self.names: dict[int, str] = {}
        self.sources: dict[int, str] = {}
        self.ports: dict[str, Port] = {}
        self.cells: dict[int, Cell] = {}
        self.flip_flops: dict[int, FlipFlop] = {}
        self.latches: dict[int, FlipFlop] = {}
        self.controls: dict[int, Control] = {}
        self.driven = {ZERO, ONE, UNDEFINED}
        self._nets = nets

    def new_net(self) -> int:
        self._nets += 1
        return self._nets - 1

    def error(self, net: int, message: str, place: str = "") -> InputError:
        name = self.names.get(net, "a wire")
        return InputError(f"{place or self.sources.get(net, self.place)}: {name} {message}")

    def reads(self) -> Iterator[tuple[int, int]]:
        """Yield each net that is read as data, with the net that its reader drives."""
        yield from ((net, out) for out, cell in self.cells.items() for net in cell.inputs)
        yield from ((flip_flop.d, q) for q, flip_flop in self.flip_flops.items())
        yield from ((latch.d, q) for q, latch in self.latches.items())

    def port_nets(self, direction: str) -> Iterator[tuple[int, Port]]:
        ports = (port for port in self.ports.values() if port.direction == direction)
        return ((net, port) for port in ports for net in port.nets)

    def sort_cells(self, advice: str = "Put a register in it.") -> None:
        ordered: dict[int, Cell] = {}
        for root in self.cells:
            if root in ordered:
                continue
            path: dict[int, Iterator[int]] = {root: iter(self.cells[root].inputs)}
            while path:
                net = next(reversed(path))
                operand = next((n for n in path[net] if n in self.cells and n not in ordered), None)
                if operand is None:
                    ordered[net] = self.cells[net]
                    del path[net]
                elif operand in path:
                    loop = list(path)[list(path).index(operand) :]
                    named = next((n for n in loop if n in self.names), operand)
                    raise self.error(named, f"is in a combinational loop. {advice}")
                else:
                    path[operand] = iter(self.cells[operand].inputs)
        self.cells = ordered
