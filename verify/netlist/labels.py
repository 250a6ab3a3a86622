"""SILVER's labels `V_S`: share S of bit V."""

from __future__ import annotations

from sharesmith._base.errors import InputError

Label = tuple[int, int]
"""A bit, and a share of it."""


def lone_share_error(place: str, shares: int) -> InputError:
    return InputError(
        f"{place}: missing share: the inputs have {shares} shares, and the outputs only share 0. "
        "Label the other output shares: a sharing has at least two."
    )


class LabelledShares:
    """Collects the labelled inputs, or outputs, of a circuit, and checks that none is missing."""

    def __init__(self, side: str) -> None:
        self._side = side
        self._wires: dict[Label, int] = {}
        self._places: dict[Label, str] = {}

    def __len__(self) -> int:
        return len(self._wires)

    def add(self, label: Label, wire: int, place: str) -> None:
        if label in self._wires:
            raise InputError(
                f"{place}: the {self._side} label {label[0]}_{label[1]} is already used at "
                f"{self._places[label]}. Give each share its own."
            )
        self._wires[label], self._places[label] = wire, place

    def place(self, label: Label) -> str:
        return self._places[label]

    def counts_shares_from_one(self) -> bool:
        shares = {share for _, share in self._wires}
        return len(shares) > 1 and min(shares) == 1

    def lower_shares(self) -> None:
        self._relabel({(bit, share): (bit, share - 1) for bit, share in self._wires})

    def close_gaps_between_bits(self) -> None:
        ranks = {bit: rank for rank, bit in enumerate(sorted({bit for bit, _ in self._wires}))}
        self._relabel({(bit, share): (ranks[bit], share) for bit, share in self._wires})

    def _relabel(self, new: dict[Label, Label]) -> None:
        self._wires = {new[label]: wire for label, wire in self._wires.items()}
        self._places = {new[label]: place for label, place in self._places.items()}

    def arranged(self) -> tuple[tuple[int, ...], ...]:
        """Return the wires by bit, then by share."""
        bits = range(1 + max((bit for bit, _ in self._wires), default=-1))
        shares = range(1 + max((share for _, share in self._wires), default=-1))
        for bit in bits:
            for share in shares:
                if (bit, share) not in self._wires:
                    nearest = min(self._wires, key=lambda label: (abs(label[0] - bit), label))
                    raise InputError(
                        f"{self._places[nearest]}: missing share: no {self._side} is share {share} "
                        f"of bit {bit} (label {bit}_{share}). Bits and shares count from 0 with no "
                        f"gap, among the {self._side}s alone, and each bit has all "
                        f"{len(shares)} shares."
                    )
        return tuple(tuple(self._wires[bit, share] for share in shares) for bit in bits)
