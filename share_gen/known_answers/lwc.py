"""Reads `test_vectors.txt`, which the LWC hardware API's generator, cryptotvgen, writes."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from sharesmith._share_gen.known_answers import nist
from sharesmith._share_gen.known_answers.entry import Entry

_HEADING = re.compile(r"(?im)^[^\S\n]*####[^\S\n]*Msg[^\S\n]*(\d+)")
_DIGEST = re.compile(r"(?im)^[^\S\n]*hash_tag\b")
_SPELLINGS = nist.SPELLINGS | {"Msg": ["hash"], "MD": ["hash_tag"]}


def is_lwc(text: str) -> bool:
    return bool(_HEADING.search(text) or _DIGEST.search(text))


def read_entries(path: Path, text: str) -> list[Entry]:
    """The entries of an AEAD and of a hash come mixed, each under a `#### Msg N`."""
    entries = nist.read_entries(path, _HEADING.sub(r"Count = \1", text), _SPELLINGS)
    for values in (entry.values for entry in entries):
        # The generator calls the end of the C API's output `tag`, wherever the cipher puts it.
        if "CT" in values and "Tag" in values:
            values["CT"] += values.pop("Tag")
    return [replace(entry, label="Msg") for entry in entries]
