"""Reads Project Wycheproof's JSON for an AEAD, with the forgeries that must be rejected."""

from __future__ import annotations

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

from sharesmith._base.errors import InputError
from sharesmith._share_gen.known_answers.cases import Entry, hex_bytes

TITLE = "Wycheproof's file for "
_FIELDS = {"key": "Key", "iv": "Nonce", "aad": "AD", "msg": "PT", "ct": "CT", "tag": "Tag"}
_STATED_BITS = {"keySize": "key", "ivSize": "iv", "tagSize": "tag"}
# An "acceptable" case has a right answer, under parameters that a library may choose not to offer.
_IS_FORGED = {"valid": False, "acceptable": False, "invalid": True}
_TYPE_NAMES = {str: "a string", int: "a whole number", list: "a list"}
_Value = TypeVar("_Value")


def is_json(path: Path, text: str) -> bool:
    return path.suffix.lower() == ".json" or bool(re.match(r"\s*(\[\s*)?\{", text))


def read_entries(path: Path, text: str) -> list[Entry]:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON: {error}. Use Wycheproof's file, whole and as published."
        ) from None
    groups = _member(document, "testGroups", list, str(path))
    title = TITLE + _member(document, "algorithm", str, str(path))[:40]
    entries = []
    for number, group in enumerate(groups, 1):
        where = f"{path}, group {number}"
        if (kind := _member(group, "type", str, where)) != "AeadTest":
            raise InputError(
                f"{where} has the type {kind[:40]!r}. Of Wycheproof's files, only those of "
                "the type 'AeadTest' are run."
            )
        tests = _member(group, "tests", list, where)
        entries += [_entry(test, group, title, where) for test in tests]
    if not entries:
        raise InputError(f"{path} holds no known answers: its testGroups have no tests.")
    return entries


def _entry(test: Any, group: dict[str, Any], title: str, where: str) -> Entry:
    count = _member(test, "tcId", int, f"{where}, a test")
    where = f"{where}, tcId {count}"
    if (result := _member(test, "result", str, where)) not in _IS_FORGED:
        raise InputError(
            f"{where}: result must be one of {', '.join(_IS_FORGED)}, not {result[:40]!r}."
        )
    values = {
        name: hex_bytes(_member(test, key, str, where), f"{where}: {key}")
        for key, name in _FIELDS.items()
    }
    # A damaged answer must not be left out as one of another size.
    for stated, key in _STATED_BITS.items():
        bits = 8 * len(values[_FIELDS[key]])
        if not _IS_FORGED[result] and bits != _member(group, stated, int, where):
            raise InputError(
                f"{where}: {key} has {bits} bits, but its group's {stated} is {group[stated]}. "
                "Use the file as published."
            )
    return Entry(count, None, title, values=values, label="tcId", forged=_IS_FORGED[result])


def _member(holder: Any, key: str, kind: type[_Value], where: str) -> _Value:
    value = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(value, kind) or isinstance(value, bool):
        raise InputError(
            f"{where} needs {key!r}, as {_TYPE_NAMES[kind]}. A JSON file must have the layout of "
            "Wycheproof's aead_test_schema_v1."
        )
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise ValueError(f"one object has {key[:40]!r} twice")
    return dict(pairs)
