"""Tries a description on a few inputs, to catch what would break the generated interfaces."""

from __future__ import annotations

from dataclasses import replace

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.declaration import Cipher
from sharesmith._share_gen.cipher.model import Model, Request, Response
from sharesmith._share_gen.cipher.program import Program
from sharesmith._share_gen.cipher.workload import sample_requests


def check_description(program: Program) -> None:
    """Require outputs of the declared sizes, and a decryption that undoes the encryption."""
    if "decrypt" not in program.operations:
        return
    cipher, model = program.cipher, Model(program)
    for request in sample_requests(program, sealed=False):
        sealed = model.run(request)
        ciphertext = _output(cipher, request, sealed)
        opening = replace(request, operation="decrypt", message=ciphertext, tag=sealed.tag)
        opened = model.run(opening)
        if _output(cipher, opening, opened) != request.message or not opened.accepted:
            raise InputError(
                f"The decryption of {cipher.name} does not undo its encryption, for a message of "
                f"{len(request.message)} bytes and {len(request.ad)} of associated data."
            )


def _output(cipher: Cipher, request: Request, response: Response) -> bytes:
    """The C writes this much into the caller's buffer, so it must be no more."""
    if cipher.family == "aead" and len(response.output) != len(request.message):
        raise InputError(
            f"To {request.operation} {len(request.message)} bytes, {cipher.name} must send as many "
            f"with op.send, and it sends {len(response.output)}."
        )
    return response.output
