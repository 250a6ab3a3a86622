"""What a cipher's design claims of its core, what it does not, and what the proof assumes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.emit.interfaces import design_interface
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._verify.core.netlist import CorePorts, read_ports

_ROLES = ("shared_inputs", "shared_outputs", "reset", "reset_level", "seed", "seed_used", "verdict")
_ENVIRONMENT = (
    "The proof starts at a reset, when no flip-flop holds a secret. It covers every cycle, with "
    "any stalls, operations and further resets. It takes each shared input to be a uniform "
    "sharing, independent of all else, that stays or is replaced by a new one or by zeros"
)


def own_ports(design: CipherDesign, netlist: Netlist) -> CorePorts:
    """Other roles would narrow the question: a share might count as public, a nonce as a mask."""
    interface = design_interface(design)
    roles = interface.roles("seed" in netlist.ports)
    ports = read_ports(design.ports, netlist)
    for role in _ROLES:
        given, own = design.ports.get(role), roles.get(role)
        if isinstance(own, list):
            given, own = ("; ".join(map(", ".join, sorted(groups))) for groups in (given, own))
        if given != own:
            raise _mend(f"'{role}' in design.json must be {'null' if own is None else own}")
    if netlist.clock != roles["clock"]:
        raise InputError(f"{netlist.source}: {design.top} must be clocked by {roles['clock']}.")
    inputs = {*interface.control_inputs, *(p for ports in interface.inputs.values() for p in ports)}
    for name, width in interface.widths.items():
        port, direction = netlist.ports.get(name), "input" if name in inputs else "output"
        if port is None or (len(port.nets), port.direction) != (width, direction):
            needed = f"a {width}-bit {direction} {name}"
            raise InputError(f"{netlist.source}: {design.top} needs {needed}.")
    plain_key = interface.inputs["key"][0] if design.key_plain and design.cipher.key_bytes else None
    return replace(ports, erases=design.erases, plain_key=plain_key)


def _mend(what: str) -> InputError:
    return InputError(f"{what}. Correct it, or run 'sharesmith gen' again.")


def glitches_alone(design: CipherDesign) -> str | None:
    """The flag of `gen`, if any, that saved the register layer which transitions call for."""
    if design_interface(design).optimize == "latency":
        return f"--interface {design.interface}"
    return "--optimize latency" if design.optimize == "latency" else None


def unclaimed(design: CipherDesign) -> Iterator[str]:
    """Say where this core does less than a default one."""
    if not design_interface(design).erases:
        yield (
            "As in the paper, the core does NOT erase its secrets, and its outputs show its state "
            "while they are not valid."
        )
        return
    if not design.erases:
        yield (
            "The core does NOT claim to erase its secrets at a reset or an operation's end: run "
            "'sharesmith gen' again for one that does."
        )
    if design.cipher.family == "aead" and not design.hold:
        flag = " without --plaintext early" * ("plaintext" in design.manifest)
        yield (
            "It does NOT hold plaintext back, but sends it before the verdict, even for a wrong "
            f"tag: run 'sharesmith gen' again{flag} for a core that holds it."
        )


def assumptions(ports: CorePorts, netlist: Netlist) -> Iterator[str]:
    seed = f", and {ports.seed} to be new after each cycle with {ports.seed_used} high"
    yield _ENVIRONMENT + seed * bool(ports.seed) + "."
    if ports.verdict is not None:
        yield (
            f"The bit that a decryption unmasks, into {netlist.names[ports.verdict]}, counts as "
            "public. That it is the verdict on the tag is sampled, with the function."
        )
