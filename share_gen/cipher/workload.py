"""Sample requests, and the fresh bits that a masked program takes."""

from __future__ import annotations

import random
from dataclasses import replace

from sharesmith._share_gen.cipher.masking import MaskedProgram
from sharesmith._share_gen.cipher.model import Model, Request, make_request
from sharesmith._share_gen.cipher.program import Call, Program, Rounds, walk

STANDARD_AD_BYTES, STANDARD_MESSAGE_BYTES = 16, 128


def standard_request(program: Program) -> Request:
    """Return the operation that costs are stated for: 128 bits of AD and 1024 of message."""
    return standard_requests(program, hold=0)[0]


def standard_requests(program: Program, hold: int) -> list[Request]:
    """Return that request for each operation. A decryption is cut to a core's buffer, if any."""
    sizes = {"decrypt": min(hold or STANDARD_MESSAGE_BYTES, STANDARD_MESSAGE_BYTES)}
    return [
        make_request(
            program.cipher, name, STANDARD_AD_BYTES, sizes.get(name, STANDARD_MESSAGE_BYTES)
        )
        for name in program.operations
    ]


def sample_requests(program: Program, seed: int = 0, *, sealed: bool = True) -> list[Request]:
    """Return random requests with empty, partial, whole and several blocks.

    With `sealed`, each is followed by its decryption, and the last by one with a wrong tag.
    """
    cipher, rng, model = program.cipher, random.Random(seed), Model(program)
    size, first = cipher.block_bytes, next(iter(program.operations))
    requests = []
    for lengths in [(0, 0), (size, size), (1, 2 * size + 1), (2 * size + 1, size - 1)]:
        request = make_request(cipher, first, *lengths, rng.randbytes)
        requests.append(request)
        if sealed and "decrypt" in program.operations:
            requests.append(request.decrypting(model.run(request)))
    if sealed and cipher.family == "aead":
        requests.append(replace(requests[-1], tag=rng.randbytes(cipher.tag_bytes)))
    return requests


def requests_at_the_limit(program: Program, hold: int) -> list[Request]:
    """Return decryptions of `hold` bytes with a wrong and a right tag, and of one byte more."""
    cipher, rng, model = program.cipher, random.Random(0), Model(program)
    requests = []
    for size in (hold, hold + 1):
        key, nonce = rng.randbytes(cipher.key_bytes), rng.randbytes(cipher.nonce_bytes)
        request = Request("encrypt", rng.randbytes(size), key, nonce)
        requests.append(request.decrypting(model.run(request)))
    tag = requests[0].tag
    return [replace(requests[0], tag=bytes([tag[0] ^ 1]) + tag[1:]), *requests]


def fresh_bits_per_round(masked: MaskedProgram) -> int:
    """Return the most that one round of the primitive takes, or a call that has no loop."""
    counts = [0]
    for call in (found for found in masked.program.statements() if isinstance(found, Call)):
        loops = [found.body for found in walk(call.body) if isinstance(found, Rounds)]
        counts += [sum(map(masked.fresh_bits, walk(body))) for body in loops or [call.body]]
    return max(counts)
