"""Runs requests on a core's Verilog, as it is written, under Verilator."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.emit.core.hold import ACCEPTED, REJECTED, TOO_LONG
from sharesmith._masked_rtl.emit.core.testbench import emit_testbench, emit_vectors
from sharesmith._masked_rtl.emit.interfaces import design_interface
from sharesmith._masked_rtl.emit.interfaces.base import OUTPUT_KINDS
from sharesmith._masked_rtl.simulate.verilator import build_bench
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request, Response, Sent, respond

_DRIVER = Path(__file__).parents[1] / "data" / "clock_driver.cpp"
_LONG_RUN = 300
_NO_ANSWER = Response(b"the core did not finish", accepted=False)
_UNVERIFIED = Response(b"the core sent data without a good verdict", accepted=False)


def run_on_verilator(
    design: CipherDesign, requests: Sequence[Request], seed: int = 0
) -> list[Response]:
    """Use random masks and, with the handshake, random stalls.

    `held_response` gives the right answer to a ciphertext that is too long for the core's buffer.
    """
    model, interface = design.model(), design_interface(design)
    if any(request.operation not in interface.operations for request in requests):
        raise InputError(f"The core {design.top} can only {' and '.join(interface.operations)}.")
    bench = emit_testbench(design.top, interface, design.manifest["seed_bits"])
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as name:
        folder = Path(name)
        (folder / "sharesmith_bench.v").write_text(f"`define SHARESMITH_EXTERNAL_CLOCK\n{bench}")
        (folder / "driver.cpp").write_bytes(_DRIVER.read_bytes())
        vectors = emit_vectors(model, requests, interface)
        (folder / "vectors.txt").write_text(vectors)
        program = build_bench(folder, design.verilog, long=len(requests) > _LONG_RUN)
        printed = run_tool(program, ["+vectors=vectors.txt", f"+seed={seed}"], cwd=folder).stdout
    sizes = (int(line.split()[2]) for line in vectors.splitlines() if line.startswith("3"))
    responses, sent = list[Response](), list[Sent]()
    for word, *rest in map(str.split, filter(None, printed.splitlines())):
        if word == "output":
            value = int(rest[1], 16)
            size = max(next(sizes, 0), (value.bit_length() + 7) // 8)
            sent.append(Sent(OUTPUT_KINDS[int(rest[0])], value.to_bytes(size, "little")))
        elif word == "done" and len(responses) < len(requests):
            responses.append(_response(design, requests[len(responses)], sent))
            sent = []
    return (responses + [_NO_ANSWER] * len(requests))[: len(requests)]


def _response(design: CipherDesign, request: Request, sent: list[Sent]) -> Response:
    if not design.hold or request.operation != "decrypt" or sent[-1:] == [ACCEPTED]:
        return respond(sent)
    if sent == [TOO_LONG]:
        return Response(accepted=False, too_long=True)
    rejected = Response(bytes(len(request.message)), accepted=False)
    return rejected if sent == [REJECTED] else _UNVERIFIED
