"""The ports of an S-box design: checking them, driving them, and reading its answer."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.simulate.bit_parallel import Bits
from sharesmith._share_gen.design import Design


def input_widths(design: Design) -> dict[str, int]:
    """Return every input port but the clock."""
    widths = {f"x{share}": design.bits_in for share in range(design.shares)}
    return widths | ({"rnd": design.random_bits} if design.random_bits else {})


def output_widths(design: Design) -> dict[str, int]:
    return {f"y{share}": design.bits_out for share in range(design.shares)}


def check_ports(netlist: Netlist, design: Design) -> None:
    """Refuse Verilog whose ports are not those that its design.json promises."""
    expected = {name: ("input", width) for name, width in input_widths(design).items()}
    expected |= {name: ("output", width) for name, width in output_widths(design).items()}
    found = {name: (port.direction, len(port.nets)) for name, port in netlist.ports.items()}
    found.pop("clk", None)
    for name in sorted(expected.keys() | found.keys()):
        if name not in expected:
            raise InputError(f"{design.top} has a port {name}, which no S-box has. Remove it.")
        if found.get(name) != expected[name]:
            direction, width = expected[name]
            raise InputError(
                f"{design.top} needs an {direction} port {name} of {width} bits, by its "
                "design.json. Correct one of the two."
            )


def drive_shares(design: Design, values: NDArray[np.uint8], masks: Bits) -> dict[str, Bits]:
    """Share values (by run and cycle) over the input ports.

    `masks` has `mask_bits(design)` bits for each value: the upper shares, then `rnd`.
    """
    width = design.bits_in
    ports = {f"x{k}": masks[..., (k - 1) * width : k * width] for k in range(1, design.shares)}
    first = np.unpackbits(values[..., None], axis=-1, count=width, bitorder="little")
    for share in ports.values():
        first ^= share
    if design.random_bits:
        ports["rnd"] = masks[..., -design.random_bits :]
    return {"x0": first, **ports}


def mask_bits(design: Design) -> int:
    return (design.shares - 1) * design.bits_in + design.random_bits


def unmask_output(design: Design, outputs: Mapping[str, Bits]) -> NDArray[np.uint8]:
    """Return the value of y in each cycle."""
    bits = np.bitwise_xor.reduce([outputs[name] for name in output_widths(design)])
    return np.packbits(bits, axis=-1, bitorder="little")[..., 0]
