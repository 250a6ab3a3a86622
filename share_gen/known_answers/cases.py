"""From the entries of a known-answer file to the operations that check them."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.cipher.model import Model, Request, Response, check_request, frame

FIELDS = {
    "aead": ("Key", "Nonce", "PT", "AD", "CT"),
    "block": ("Key", "PT", "CT"),
    "hash": ("Msg", "MD"),
    "permutation": ("Input", "Output"),
}
_TITLES = {
    "encrypt": "encryption",
    "decrypt": "decryption",
    "hash": "hashing",
    "permute": "the permutation",
}


@dataclass
class Entry:
    """`count` is the entry's own number, or else its place in the file, from 1.

    `label` is the file's word for that number. `title` is the text that heads its part of the file,
    and `section` its [ENCRYPT] or [DECRYPT]. An entry that is `forged` must be rejected.
    """

    count: int
    line: int | None
    title: str = ""
    section: str | None = None
    values: dict[str, bytes] = field(default_factory=dict)
    label: str = "Count"
    forged: bool = False


@dataclass(frozen=True)
class KnownAnswer:
    """A known answer in the forward direction, and where it stands in its file.

    In a Monte Carlo test it is the answer after several `calls`, each on the last one's output.
    A block cipher's message may be several blocks, each enciphered alone. A `forged` case is a
    decryption that must be rejected.
    """

    request: Request
    response: Response
    count: int = 0
    line: int | None = None
    title: str = ""
    section: str | None = None
    calls: int = 1
    label: str = "Count"

    @property
    def forged(self) -> bool:
        return not self.response.accepted


class ExpectedCall(NamedTuple):
    title: str
    request: Request
    expected: Response


def hex_bytes(text: str, what: str) -> bytes:
    groups = (group.removeprefix("0x") for group in text.strip().strip("\"'").lower().split())
    try:
        return bytes.fromhex(" ".join(groups))
    except ValueError:
        raise InputError(
            f"{what} must be whole bytes in hex, two digits each, not {text.strip()[:40]!r}."
        ) from None


def case_of(entry: Entry, cipher: Cipher) -> KnownAnswer:
    answer = _forgery(entry) if entry.forged else _known_answer(entry, cipher)
    case = KnownAnswer(
        *answer, entry.count, entry.line, entry.title, entry.section, label=entry.label
    )
    check_request(cipher, calls_of(case, cipher)[0].request)
    return case


def calls_of(case: KnownAnswer, cipher: Cipher) -> list[KnownAnswer]:
    """Cut a block cipher's case into its blocks. Any other case is one call."""
    message, output = case.request.message, case.response.output
    if cipher.family != "block" or len(message) <= cipher.block_bytes:
        return [case]
    given = frame(message, cipher.block_bytes, "plain")
    return [
        replace(case, request=replace(case.request, message=block), response=Response(answer))
        for block, answer in zip(given, frame(output, cipher.output_bytes, "plain"), strict=True)
    ]


def checks_of(case: KnownAnswer, cipher: Cipher, operations: Sequence[str]) -> list[ExpectedCall]:
    """Check the answer, its decryption, and that one wrong bit in its tag is refused."""
    request, response = case.request, case.response
    if case.forged:
        return [ExpectedCall("refusal of the file's forgery", request, response)]
    if len(blocks := calls_of(case, cipher)) > 1:
        each = (check for block in blocks for check in checks_of(block, cipher, operations))
        return [check._replace(title=f"multi-block {check.title}") for check in each]
    checks = [ExpectedCall(_TITLES[request.operation], request, response)]
    if "decrypt" in operations:
        back = request.decrypting(response)
        checks.append(ExpectedCall(_TITLES["decrypt"], back, Response(request.message)))
        if cipher.tag_bytes:
            flip = 1 << random.Random(response.tag).randrange(8 * cipher.tag_bytes)
            wrong = (int.from_bytes(response.tag) ^ flip).to_bytes(cipher.tag_bytes)
            refusal = Response(bytes(len(request.message)), accepted=False)
            checks.append(ExpectedCall("refusal of a wrong tag", replace(back, tag=wrong), refusal))
    return checks


def chain_of(case: KnownAnswer, model: Model) -> list[bytes]:
    """Return a Monte Carlo case's first block, and the model's output of each call."""
    blocks = [case.request.message]
    for _ in range(case.calls):
        blocks.append(model.run(replace(case.request, message=blocks[-1])).output)
    return blocks


def directions(case: KnownAnswer, operations: Sequence[str]) -> Sequence[str]:
    """Run a chain as its section says; or else in each direction that there is."""
    return [name for name in operations if name == case.section] or operations


def chained_checks(
    case: KnownAnswer, model: Model, operations: Sequence[str]
) -> list[ExpectedCall]:
    """Check each call of a chain.

    The model gives the blocks in between and the file the two ends, so whatever passes every
    call also gives the file's answer from its own outputs.
    """
    blocks = [*chain_of(case, model)[:-1], case.response.output]
    checks = []
    for operation in directions(case, operations):
        title = f"Monte Carlo {_TITLES[operation]}"
        for given, answer in pairwise(blocks if operation == "encrypt" else blocks[::-1]):
            checks.append(
                ExpectedCall(title, Request(operation, given, case.request.key), Response(answer))
            )
    return checks


def spread(
    cases: Sequence[KnownAnswer], count: int, block_bytes: int, seed: int = 0
) -> list[KnownAnswer]:
    """Choose cases whose inputs differ most in shape: empty, partial, whole, several blocks.

    Equal steps through a NIST file would miss shapes, as its lengths form a grid. Right answers
    and forgeries take turns, and a right answer comes first.
    """
    groups: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for index in random.Random(seed).sample(range(len(cases)), len(cases)):
        request = cases[index].request
        ad, message = (_shape(len(data), block_bytes) for data in (request.ad, request.message))
        chain = cases[index].section if cases[index].calls > 1 else None
        forged = cases[index].forged
        shapes = ("ad", ad, forged), ("message", message, forged), (ad, message, chain, forged)
        groups[*shapes, forged].append(index)
    seen: Counter[object] = Counter()
    chosen: list[int] = []
    while groups and len(chosen) < count:
        traits = min(
            groups,
            key=lambda key: (seen[key[3]], bool(key[3]), seen[key[2]], seen[key[0]] + seen[key[1]]),
        )
        seen.update(traits)
        chosen.append(groups[traits].pop())
        if not groups[traits]:
            del groups[traits]
    return [cases[index] for index in sorted(chosen)]


def _shape(length: int, block_bytes: int) -> tuple[int, bool]:
    return min(-(-length // block_bytes), 2), length % block_bytes > 0


def _known_answer(entry: Entry, cipher: Cipher) -> tuple[Request, Response]:
    values, needed = entry.values, FIELDS[cipher.family]
    if set(values) - ({"Tag"} if cipher.family == "aead" else set()) != set(needed):
        raise InputError(
            f"it has {', '.join(values) or 'no values'}, but needs {', '.join(needed)}."
        )
    match cipher.family:
        case "hash":
            request = Request("hash", values["Msg"])
            response = Response(tag=_sized(entry, "MD", cipher.tag_bytes))
        case "permutation":
            request = Request("permute", values["Input"])
            response = Response(_sized(entry, "Output", cipher.output_bytes))
        case "block":
            request = Request("encrypt", values["PT"], values["Key"])
            response = Response(_sized(entry, "CT", _blocks(entry, cipher) * cipher.output_bytes))
        case "aead":
            request = Request("encrypt", values["PT"], values["Key"], values["Nonce"], values["AD"])
            response = _sealed(entry, cipher)
    return request, response


def _forgery(entry: Entry) -> tuple[Request, Response]:
    request = Request("decrypt", *(entry.values[n] for n in ("CT", "Key", "Nonce", "AD", "Tag")))
    return request, Response(bytes(len(request.message)), accepted=False)


def _blocks(entry: Entry, cipher: Cipher) -> int:
    length, size = len(entry.values["PT"]), cipher.block_bytes
    if not length or length % size:
        raise InputError(f"PT has {length} bytes, but needs one or more whole blocks of {size}.")
    return length // size


def _sealed(entry: Entry, cipher: Cipher) -> Response:
    length, size = len(entry.values["PT"]), cipher.tag_bytes
    if "Tag" in entry.values:
        return Response(_sized(entry, "CT", length), _sized(entry, "Tag", size))
    sealed, start = _sized(entry, "CT", length + size), cipher.tag_offset(length)
    return Response(sealed[:start] + sealed[start + size :], sealed[start : start + size])


def _sized(entry: Entry, name: str, size: int) -> bytes:
    value = entry.values[name]
    if len(value) != size:
        raise InputError(f"{name} has {len(value)} bytes, but needs {size}.")
    return value
