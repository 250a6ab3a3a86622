"""Checks that an operation sends what its cipher declares, whichever way its branches go."""

from __future__ import annotations

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.cipher.program import Blocks, Body, Call, Rounds, Send, When, While, walk


def check_outputs(cipher: Cipher, operation: str, body: Body) -> None:
    """A decryption with no verdict would accept any tag, and a long tag would overrun a buffer."""
    opens = cipher.family == "aead" and operation == "decrypt"
    tag_bytes = 0 if opens else cipher.tag_bytes
    where = f"The operation '{operation}' of {cipher.name}"
    if _bits_sent(body, "verdict") != opens:
        raise InputError(
            f"{where} must give {'exactly one' if opens else 'no'} verdict, on every path. "
            "End an AEAD with op.authenticate(tag), outside any when()."
        )
    if _bits_sent(body, "tag") != 8 * tag_bytes:
        raise InputError(
            f"{where} must send a tag of {tag_bytes} bytes, on every path. "
            "Correct the declared size, or the calls of op.authenticate and op.send_tag."
        )
    sends = any(isinstance(found, Send) and found.kind == "data" for found in walk(body))
    if cipher.output_bytes:
        if _bits_sent(body, "data") != 8 * cipher.output_bytes:
            raise InputError(f"{where} must send exactly one block with op.send, on every path.")
    elif cipher.family == "aead" and not sends:
        raise InputError(f"{where} never calls op.send. Send each block in the message's loop.")
    elif cipher.family == "hash" and sends:
        raise InputError(f"{where} calls op.send. A hash sends its digest with op.send_tag.")


def _bits_sent(body: Body, kind: str) -> int | None:
    """Return None if the number depends on the path."""
    total = 0
    for statement in body:
        sent: int | None = 0
        match statement:
            case Send() if statement.kind == kind:
                sent = len(statement.value)
            case Call(_, inner):
                sent = _bits_sent(inner, kind)
            case Rounds(count, _, inner):
                sent = (each := _bits_sent(inner, kind)) and count * each
            case When(_, inner, otherwise):
                sent = _bits_sent(inner, kind)
                sent = sent if sent == _bits_sent(otherwise, kind) else None
            case While() | Blocks() if _bits_sent(statement.body, kind) != 0:
                sent = None
        if sent is None:
            return None
        total += sent
    return total
