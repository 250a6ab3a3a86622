"""Tries a description on a few inputs, to catch what would break the generated interfaces."""

from __future__ import annotations

from dataclasses import replace
from random import Random
from typing import Any

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.model import Model, Request, Response
from sharesmith._share_gen.cipher.program import Program
from sharesmith._share_gen.cipher.recording.forgery import find_forgery
from sharesmith._share_gen.cipher.workload import sample_requests

_TRIES = 16


def check_description(program: Program) -> None:
    """Require that decryption undoes encryption and rejects forgeries, and no unused input."""
    model, requests = Model(program), sample_requests(program, sealed=False)
    if "decrypt" in program.operations:
        _check_round_trip(model, requests)
    for field in ("key", "nonce", "message"):
        _check_dependence(model, [r for r in requests if getattr(r, field)], field)
    if forgery := find_forgery(program):
        raise InputError(forgery)


def _check_dependence(model: Model, requests: list[Request], field: str) -> None:
    cipher, rng = model.program.cipher, Random(1)
    for request in requests:
        response = model.run(request)
        for _ in range(_TRIES):
            other: dict[str, Any] = {field: rng.randbytes(len(getattr(request, field)))}
            if model.run(replace(request, **other)) != response:
                return
    if requests:
        name = "block" if field == "message" and cipher.output_bytes else field
        raise InputError(
            f"The output of {cipher.name} ignores its {name}: it stayed the same for "
            f"{_TRIES * len(requests)} random ones. Let op.{name} reach what is sent."
        )


def _check_round_trip(model: Model, requests: list[Request]) -> None:
    cipher = model.program.cipher
    for request in requests:
        sealed = _run(model, request)
        opened = _run(model, request.decrypting(sealed))
        if opened.output != request.message or not opened.accepted:
            raise InputError(
                f"The decryption of {cipher.name} does not undo its encryption, for a message of "
                f"{len(request.message)} bytes and {len(request.ad)} of associated data."
            )


def _run(model: Model, request: Request) -> Response:
    """The C writes the output into the caller's buffer, so it must be no longer than the input."""
    cipher, response = model.program.cipher, model.run(request)
    if cipher.family == "aead" and len(response.output) != len(request.message):
        raise InputError(
            f"To {request.operation} {len(request.message)} bytes, {cipher.name} must send as many "
            f"with op.send, and it sends {len(response.output)}."
        )
    return response
