"""Reads a known-answer file of any format into the cases that one cipher can be judged by."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sharesmith._base.errors import InputError
from sharesmith._base.files import read_text
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.known_answers import nist, wycheproof
from sharesmith._share_gen.known_answers.cases import FIELDS, Entry, KnownAnswer, case_of

MAX_BYTES = 64 << 20
_MAX_RANGES = 6
_FAMILIES = {"aead": "an AEAD", "hash": "a hash"}


@dataclass(frozen=True)
class LeftOut:
    """The cases that are not run for one `reason`, by the file's numbers and its word for them."""

    reason: str
    label: str
    counts: tuple[int, ...]

    def __str__(self) -> str:
        spans: list[list[int]] = []
        for count in self.counts:
            if spans and count == spans[-1][1] + 1:
                spans[-1][1] = count
            else:
                spans.append([count, count])
        words = [f"{first}" + f"-{last}" * (last > first) for first, last in spans]
        shown = ", ".join(words[:_MAX_RANGES] + ["..."] * (len(words) > _MAX_RANGES))
        return f"{len(self.counts):,} {self.reason} ({self.label} {shown})"


class Answers(NamedTuple):
    cases: list[KnownAnswer]
    left_out: tuple[LeftOut, ...]


def read_answers(path: Path, cipher: Cipher, operations: Sequence[str] | None = None) -> Answers:
    """Only a format that mixes sizes or algorithms by design may have cases left out.

    `operations` are those that can be run, if not all of the cipher's.
    """
    text = read_text(path, MAX_BYTES)
    if wycheproof.is_json(path, text):
        entries = wycheproof.read_entries(path, text)
        decrypts = "decrypt" in (operations or cipher.operations)
        reasons = [_beyond_the_design(entry, cipher, decrypts) for entry in entries]
    elif nist.is_lwc(text):
        entries = nist.read_lwc_entries(path, text)
        reasons = [_of_another_family(entry, cipher) for entry in entries]
    else:
        entries = nist.read_entries(path, text)
        reasons = [None] * len(entries)
    cases, counts = [], defaultdict(list)
    for entry, reason in zip(entries, reasons, strict=True):
        if reason:
            counts[reason].append(entry.count)
        else:
            cases.append(_case(path, entry, cipher))
    left_out = tuple(LeftOut(why, entries[0].label, tuple(found)) for why, found in counts.items())
    # Forgeries alone would pass a design that rejects everything.
    if all(case.forged for case in cases):
        found = "".join(f" It has {group}." for group in left_out[:3])
        raise InputError(
            f"{path} has no right answer that {cipher.name} can be run on.{found} "
            "Use this cipher's own file."
        )
    return Answers(cases, left_out)


def _case(path: Path, entry: Entry, cipher: Cipher) -> KnownAnswer:
    try:
        return case_of(entry, cipher)
    except InputError as error:
        line = f" at line {entry.line}" if entry.line else ""
        raise InputError(
            f"{path}, {entry.label} {entry.count}{line}: {error} "
            f"Is this the whole file, and is it for {cipher.name}?"
        ) from None


def _of_another_family(entry: Entry, cipher: Cipher) -> str | None:
    """An entry with a field missing is of no family, so it is kept, and refused."""
    for family, words in _FAMILIES.items():
        if family != cipher.family and set(entry.values) == set(FIELDS[family]):
            return f"for {words}"
    return None


def _beyond_the_design(entry: Entry, cipher: Cipher, decrypts: bool) -> str | None:
    if cipher.family != "aead":
        return f"for {_FAMILIES['aead']}"
    sizes = {"Key": cipher.key_bytes, "Nonce": cipher.nonce_bytes, "Tag": cipher.tag_bytes}
    for name, size in sizes.items():
        if (given := len(entry.values[name])) != size:
            return f"with a {name.lower()} of {given} bytes, where the design takes {size}"
    return (
        "to be rejected, where the design only encrypts" if entry.forged and not decrypts else None
    )
