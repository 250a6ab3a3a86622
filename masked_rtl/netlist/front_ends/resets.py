"""slang and GHDL write every asynchronous reset as an asynchronous load."""

from __future__ import annotations

from typing import Any


def loads_to_resets(module: dict[str, Any]) -> None:
    """Make each flip-flop of Yosys's flat module that loads a constant one that resets to it."""
    for cell in module["cells"].values():
        pins = cell["connections"]
        if cell["type"].startswith("$_ALDFF_") and pins["AD"] in (["0"], ["1"]):
            polarities = cell["type"].removeprefix("$_ALDFF_").removesuffix("_")
            cell["type"] = f"$_DFF_{polarities}{pins.pop('AD')[0]}_"
            pins["R"] = pins.pop("L")
