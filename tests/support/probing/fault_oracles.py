"""Finds a design wrong or leaking by brute force or by long simulations, without any prover."""

import random
from dataclasses import replace

import numpy as np

import sharesmith
from sharesmith._base.errors import SharesmithError
from sharesmith._masked_c.build import PORTABLE, compile_function
from sharesmith._masked_c.execute.emulator import check_known_answers
from sharesmith._masked_c.execute.runners import run_on_cortex, run_on_host
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.setup.design import code_setup
from sharesmith._masked_rtl.emit.core.hold import held_response
from sharesmith._masked_rtl.netlist.gates import Port
from sharesmith._masked_rtl.netlist.yosys import synthesize
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._masked_rtl.simulate.bit_parallel import RANDOM, NetlistSimulator
from sharesmith._masked_rtl.simulate.core_verilog import run_on_verilator
from sharesmith._share_gen.cipher.model import Request
from sharesmith._share_gen.design import SboxDesign
from sharesmith._verify.netlist.design_rtl import pipeline_circuit
from support.probing.oracle import Oracle

TRACES = 200_000


def fault_of(design, sources, scratch):
    """Name a fault of one list of sources in design.json, or return None."""
    if isinstance(design, SboxDesign):
        checks = {"verilog": [_by_brute_force], "c": [_wrong_table]}.get(
            sources, [_wrong_table, _leak]
        )
    else:
        checks = [*[_leak] * (sources != "c"), *[_residue] * (sources == "verilog"), _wrong_answers]
    try:
        return next(filter(None, (check(design, sources, scratch) for check in checks)), None)
    except SharesmithError as error:
        return f"wrong: {error}"


def _by_brute_force(design, sources, scratch):
    oracle = Oracle(pipeline_circuit(design))
    if oracle.wrong_inputs(design.table):
        return "wrong"
    return None if oracle.highest_order("probing", "glitch", 1) else "leak"


def _wrong_table(design, sources, scratch):
    elf = scratch / "box.elf"
    flags = [PORTABLE] * (sources == "c")
    compile_function(getattr(design, sources), design.top, elf, flags=flags)
    check_known_answers(Image(elf), code_setup(design))


def _leak(design, sources, scratch):
    """Noise-free traces of each whole operation."""
    target = "sim-rtl" if sources == "verilog" else "sim-m4"
    campaigns = [{"fixed": 0}, {"fixed": 5}]
    if not isinstance(design, SboxDesign):
        campaigns = [
            {"operation": name, "window": window, "rounds": rounds}
            for name in design.operations
            for window, rounds in (("first", 1000), ("final", 1))
        ]
    for flags in campaigns:
        options = {"target": target, "n": TRACES, "noise": 0, "stop_on_leak": True, "seed": 77}
        if sharesmith.capture(design.directory, **options, **flags).leaks:
            return "leak"
    return None


def _wrong_answers(design, sources, scratch):
    run = {"verilog": run_on_verilator, "c": run_on_host, "c_cortex_m": run_on_cortex}[sources]
    requests, model = _many_requests(design), design.model()
    hold = design.hold if sources == "verilog" else 0
    expected = [held_response(request, model.run(request), hold) for request in requests]
    return None if run(design, requests, 77) == expected else "wrong"


def _many_requests(design):
    """An AEAD at many lengths, with right tags, and with one or two bits of the tag wrong."""
    cipher, model, rng, requests = design.cipher, design.model(), random.Random(77), []
    lengths = [(ad, message) for ad in range(6) for message in range(8)] * 3 + [(1, 300), (300, 1)]
    for ad, message in lengths:
        sizes = (message, cipher.key_bytes, cipher.nonce_bytes, ad)
        seal = Request("encrypt", *map(rng.randbytes, sizes))
        sealed = model.run(seal)
        unseal = replace(seal, operation="decrypt", message=sealed.output, tag=sealed.tag)
        requests += [seal, unseal]
        for bits in (1, 1, 2):
            wrong = sum(1 << bit for bit in rng.sample(range(8 * cipher.tag_bytes), bits))
            tag = (int.from_bytes(sealed.tag) ^ wrong).to_bytes(cipher.tag_bytes)
            requests.append(replace(unseal, tag=tag))
    return requests


def _residue(design, sources, scratch):
    """After a reset in any cycle, or after the operation, all runs must hold the same state."""
    netlist = synthesize(design.verilog, design.top)
    state = Port("state", "output", tuple(flop.q for flop in netlist.flip_flops))
    simulator = NetlistSimulator(replace(netlist, ports={**netlist.ports, "state": state}))
    request = next(r for r in _many_requests(design) if r.operation == "encrypt" and r.message)
    schedule = netlist_setup(design).schedule(netlist, [request])
    for end in range(2, schedule.cycles + 1):
        drives = {"seed": dict.fromkeys(range(end), RANDOM)}
        for cycle, _, ports, value in schedule.changes:
            for port in ports if cycle < end else ():
                drives.setdefault(port, {})[cycle] = RANDOM if ports[1:] else value
        drives["rst"][end - 1] = int(end < schedule.cycles)
        left = simulator.run(64, end + 1, drives, probes={"state": [end]}).outputs["state"][end]
        if not np.isin(left, np.array([0, 2**64 - 1], np.uint64)).all():
            return "residue"
    return None
