"""Operations for a cipher's core, drawn as in the energy study of Caforio, Balli and Banik."""

from __future__ import annotations

import random
from itertools import pairwise

import numpy as np

from sharesmith._masked_rtl.emit.interfaces import design_interface
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.physical.energy import Run
from sharesmith._masked_rtl.physical.workload import UNIT_BITS, Workload
from sharesmith._masked_rtl.simulate.bit_parallel import Bits
from sharesmith._masked_rtl.simulate.core_inputs import Plan, plan_requests
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.cipher.model import Request, blank_request

_BLOCK_BYTES = UNIT_BITS // 8
_MAX_MESSAGE_BLOCKS = 8

Shape = tuple[int, int]
"""Blocks of 128 bits: of associated data, and of message."""


def shapes(cipher: Cipher) -> list[Shape]:
    """Return the equally likely shapes of an operation. A primitive has just one."""
    if cipher.output_bytes:
        return [(0, 1)]
    ads = range(1 + (cipher.family == "aead"))
    return [(ad, n) for ad in ads for n in range(_MAX_MESSAGE_BLOCKS + 1) if ad + n]


def draw_request(cipher: Cipher, operation: str, shape: Shape, rng: random.Random) -> Request:
    """Each last block is partial half of the time. All data are new."""
    lengths = [
        blocks * _BLOCK_BYTES - rng.randrange(1, _BLOCK_BYTES) * rng.randrange(2) if blocks else 0
        for blocks in shape
    ]
    blank = blank_request(cipher, operation, *lengths)
    sizes = {name: len(getattr(blank, name)) for name in ("message", "key", "nonce", "ad")}
    return Request(operation, **{name: rng.randbytes(size) for name, size in sizes.items()})


def cipher_workload(design: CipherDesign, operations: int, seed: int, netlist: Netlist) -> Workload:
    """Take the shapes in turn, so that few operations stand for many.

    Each operation runs after the same short one, which leaves masked data in the registers of a
    core that does not erase them.
    """
    cipher, operation = design.cipher, design_interface(design).operations[0]
    population = shapes(cipher)
    drawn = [population[k % len(population)] for k in range(operations)]
    # One generator for each operation, so that all ciphers get the same lengths.
    requests = [
        draw_request(cipher, operation, shape, random.Random(f"{seed} {k}"))
        for k, shape in enumerate([population[0], *drawn])
    ]
    plan = plan_requests(design, netlist, requests)
    ports = port_bits(plan, netlist, np.random.default_rng(seed))
    ends = [cycles.stop for cycles in plan.operations]
    runs = [
        Run({name: bits[np.r_[: ends[0], start:end]] for name, bits in ports.items()}, ends[0])
        for start, end in pairwise(ends)
    ]
    varying = np.ptp(population, axis=0) > 0
    sizes = np.c_[np.ones(operations), np.array(drawn)[:, varying]]
    mean = np.mean(population, axis=0)
    block_bits = 8 * cipher.block_bytes if cipher.output_bytes else UNIT_BITS
    return Workload(runs, sizes, np.r_[1, mean[varying]], block_bits * mean.sum())


def port_bits(plan: Plan, netlist: Netlist, rng: np.random.Generator) -> dict[str, Bits]:
    """Return each input port's bits by cycle, with a new sharing at each change."""
    given: dict[str, dict[int, Bits]] = {}
    for cycle, _, ports, value in plan.changes:
        width = len(netlist.ports[ports[0]].nets)
        shares = rng.integers(2, size=(len(ports), width), dtype=np.uint8)
        raw = np.frombuffer(value.to_bytes(width // 8 + 1, "little"), np.uint8)
        shares[0] ^= np.bitwise_xor.reduce(shares) ^ np.unpackbits(raw, bitorder="little")[:width]
        for port, share in zip(ports, shares, strict=True):
            given.setdefault(port, {})[cycle] = share
    if "seed" in netlist.ports:
        size = (len(plan.seed_cycles), len(netlist.ports["seed"].nets))
        seeds = rng.integers(2, size=size, dtype=np.uint8)
        given["seed"] = dict(zip(plan.seed_cycles, seeds, strict=True))
    bits = {}
    for port, changes in given.items():
        rows = np.array([np.zeros(len(netlist.ports[port].nets), np.uint8), *changes.values()])
        bits[port] = rows[np.searchsorted(list(changes), np.arange(plan.cycles), side="right")]
    return bits
