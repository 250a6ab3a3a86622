"""What a cipher's design claims of its core, what it does not, and what the proof assumes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._verify.core.netlist import CorePorts, read_ports

_ENVIRONMENT = (
    "The proof starts at a reset, when no flip-flop holds a secret. It covers every cycle, with "
    "any stalls, operations and further resets. It takes each shared input to be a uniform "
    "sharing, independent of all else, that stays or is replaced by a new one or by zeros"
)


def own_ports(design: CipherDesign, netlist: Netlist) -> CorePorts:
    setup = netlist_setup(design)
    setup.require_fit(netlist)
    return replace(
        read_ports(design.ports, netlist), erases=setup.erases, plain_key=setup.plain_key
    )


def assumptions(ports: CorePorts, netlist: Netlist) -> Iterator[str]:
    seed = f", and {ports.seed} to be new after each cycle with {ports.seed_used} high"
    yield _ENVIRONMENT + seed * bool(ports.seed) + "."
    if ports.verdict is not None:
        yield (
            f"The bit that a decryption unmasks, into {netlist.names[ports.verdict]}, counts as "
            "public. That it is the verdict on the tag is sampled, with the function."
        )
