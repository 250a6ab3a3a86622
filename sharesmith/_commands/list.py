"""`list`: what is built in."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from sharesmith._commands.common.result import Result
from sharesmith._share_gen.ciphers import built_in
from sharesmith._share_gen.sbox import catalogue
from sharesmith._traces.boards.options import board_names
from sharesmith._traces.targets import SIMULATORS


@dataclass(frozen=True, repr=False)
class ListResult(Result):
    """The names that `gen` and `--target` take."""

    sboxes: Sequence[str]
    ciphers: Sequence[str]
    boards: Sequence[str]
    simulators: Sequence[str]

    def __str__(self) -> str:
        groups = {
            "S-boxes": self.sboxes,
            "Ciphers": self.ciphers,
            "Boards": self.boards,
            "Simulators": self.simulators,
        }
        return "\n".join(
            textwrap.fill(
                " ".join(names),
                initial_indent=f"{title + ':':12}",
                subsequent_indent=" " * 12,
                width=80,
                break_on_hyphens=False,
            )
            for title, names in groups.items()
            if names
        )


def list() -> ListResult:
    """Name the built-in S-boxes, ciphers, boards and simulators."""
    return ListResult(catalogue.names(), [*built_in()], [*board_names()], [*SIMULATORS])
