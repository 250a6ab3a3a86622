"""Tries a description on a few inputs, to catch what would break the generated interfaces."""

from __future__ import annotations

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.model import Model, Request, Transcript, respond
from sharesmith._share_gen.cipher.program import Program
from sharesmith._share_gen.cipher.workload import sample_requests


def check_description(program: Program) -> None:
    """Require outputs of the declared sizes, and a decryption that undoes the encryption."""
    cipher, model = program.cipher, Model(program)
    for request in sample_requests(program, sealed=False):
        log = model.transcript(request)
        _check_sizes(program, request, log)
        if "decrypt" not in program.operations:
            continue
        sealed = respond(log.sent)
        opening = Request(
            "decrypt", sealed.output, request.key, request.nonce, request.ad, sealed.tag
        )
        log = model.transcript(opening)
        _check_sizes(program, opening, log)
        if respond(log.sent).output != request.message or not respond(log.sent).accepted:
            raise InputError(
                f"The decryption of {cipher.name} does not undo its encryption, for a message of "
                f"{len(request.message)} bytes and {len(request.ad)} of associated data."
            )


def _check_sizes(program: Program, request: Request, log: Transcript) -> None:
    cipher = program.cipher
    opens = cipher.family == "aead" and request.operation == "decrypt"
    wanted = {
        "data": 0 if cipher.family == "hash" else cipher.output_bytes or len(request.message),
        "tag": 0 if opens else cipher.tag_bytes,
        "verdict": int(opens),
    }
    calls = {"data": "op.send", "tag": "op.send_tag", "verdict": "op.authenticate"}
    for kind, size in wanted.items():
        found = sum(len(item.data) for item in log.sent if item.kind == kind)
        if found != size:
            raise InputError(
                f"To {request.operation} {len(request.message)} bytes, {cipher.name} must send "
                f"{size} byte(s) of {kind} with {calls[kind]}, and it sends {found}."
            )
