"""Reads a known-answer file: entries of `Name = HEX` lines, as NIST writes them.

The LWC hardware API's generator, cryptotvgen, writes its `test_vectors.txt` in the same way.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._share_gen.known_answers.cases import Entry, hex_bytes

_MAX_TITLE = 1 << 14
SPELLINGS = {
    "Count": ["count"],
    "Key": ["key"],
    "Nonce": ["nonce", "npub"],
    "AD": ["ad", "aad"],
    "PT": ["pt", "plaintext"],
    "CT": ["ct", "ciphertext"],
    "Tag": ["tag"],
    "Msg": ["msg", "message"],
    "MD": ["md", "digest"],
    "Input": ["input"],
    "Output": ["output"],
}
_COMMENT = re.compile(r"#.*|//.*|^\s*\[[^]]*\]\s*$")
_SECTION = re.compile(r"\s*\[\s*(encrypt|decrypt)\s*\]", re.IGNORECASE)
_NEW_TITLE = re.compile(r"test data for|monte carlo", re.IGNORECASE)
# Fields that change what an entry means, so they must not pass for a title.
_OTHER_TESTS = {
    r"iv\d?|cv|counter|ctr|tweak|dataunit\w+": "a mode of operation with an IV or a tweak. For a "
    "block cipher use the file for ECB; for an AEAD call that field Nonce",
    r"seed": "a Monte Carlo test of a hash, which is not run. Use a file of Msg and MD",
    r"len|outputlen": "a test with lengths in bits. Use a file with whole bytes and no such field",
    r"nsec(_pt|_ct)?": "an AEAD with a secret message number, which no description can have",
    r"keys|key[123]": "a cipher with several keys. Use this cipher's own file",
}
_FIELD = re.compile(r"\s*(\w+)\s*[=:](.*)")
_LWC_HEADING = re.compile(r"(?im)^[^\S\n]*####[^\S\n]*Msg[^\S\n]*(\d+)")
_LWC_DIGEST = re.compile(r"(?im)^[^\S\n]*hash_tag\b")
_LWC_SPELLINGS = SPELLINGS | {"Msg": ["hash"], "MD": ["hash_tag"]}


def read_entries(
    path: Path, content: str, spellings: Mapping[str, Sequence[str]] = SPELLINGS
) -> list[Entry]:
    """An entry starts at a Count, or where a name comes again. A title may precede the first."""
    names = {spelling: name for name, known in spellings.items() for spelling in known}
    entries: list[Entry] = []
    title, section = "", None
    for number, line in enumerate(content.split("\n"), 1):
        text = _COMMENT.sub("", line).strip()
        found = _FIELD.fullmatch(text)
        name = names.get(found[1].lower()) if found else None
        where = f"{path}, line {number}"
        if found is None or name is None:
            if found:
                _refuse_other_tests(found[1], found[2], where)
            if heading := _SECTION.match(line):
                section = heading[1].lower()
            if not entries and len(title) < _MAX_TITLE:
                title += f"{line}\n"
            elif _NEW_TITLE.search(line):
                title = line
            if text and entries:
                raise InputError(
                    f"{where}: cannot read {text[:40]!r}. Write one 'Name = HEX' on each line, "
                    f"with a name among {', '.join(spellings)}."
                )
            continue
        if name == "Count":
            entries.append(Entry(_count(found[2].strip(), where), number, title, section))
            continue
        if not entries or name in entries[-1].values:
            entries.append(Entry(len(entries) + 1, number, title, section))
        entries[-1].values[name] = hex_bytes(found[2], f"{where}: {name}")
    if not entries:
        raise InputError(f"{path} holds no known answers. It needs lines such as 'Key = 0001...'.")
    return entries


def is_lwc(text: str) -> bool:
    return bool(_LWC_HEADING.search(text) or _LWC_DIGEST.search(text))


def read_lwc_entries(path: Path, text: str) -> list[Entry]:
    """The entries of an AEAD and of a hash come mixed, each under a `#### Msg N`."""
    entries = read_entries(path, _LWC_HEADING.sub(r"Count = \1", text), _LWC_SPELLINGS)
    for values in (entry.values for entry in entries):
        # The generator calls the end of the C API's output `tag`, wherever the cipher puts it.
        if "CT" in values and "Tag" in values:
            values["CT"] += values.pop("Tag")
    return [replace(entry, label="Msg") for entry in entries]


def _refuse_other_tests(name: str, value: str, where: str) -> None:
    for pattern, kind in _OTHER_TESTS.items():
        if re.fullmatch(pattern, name.lower()) and re.fullmatch(
            r"(0x)?[\da-fA-F ]*", value.strip()
        ):
            raise InputError(f"{where}: {name} belongs to {kind}.")


def _count(text: str, where: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InputError(f"{where}: Count must be a whole number, not {text[:40]!r}.")
    return int(text)
