"""What kind of test a known-answer file holds. Its entries look alike whichever it is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.model import Model
from sharesmith._share_gen.known_answers import wycheproof
from sharesmith._share_gen.known_answers.cases import KnownAnswer, calls_of, chain_of

_AESAVS_CALLS = 1000
_AES_CONTEST_CALLS = 10_000
_MONTE_CARLO = re.compile(r"(?i:monte)|MCT|\b(?i:mct)\b")
_OTHER_MODE = re.compile(
    r"(?i)(?<![a-z])(CBC|CFB|OFB|CTR|XTS|GCM|CCM|CMAC|KWP?|FF[13]|key ?wrap|cipher block chaining)"
    r"((?![a-z])|(?=MCT|MMT|Var|GFS|Key))"
)
# NIST's validation systems, by a word that the name of their cipher has.
_SYSTEMS = {"aes": r"AESVS|AESAVS", "des": r"\bTDES\b", "sha": r"\bSHA(KE|3)?-?\d+"}


def with_kinds(path: Path, cases: Sequence[KnownAnswer], model: Model) -> list[KnownAnswer]:
    """Mark the Monte Carlo cases, and refuse a test that this cipher cannot be judged by.

    An answer that the model reproduces settles the kind. The file's words count only where the
    model disagrees with it, since then either the design is wrong or the test is another.
    """
    parts = (list(part) for _, part in groupby(cases, lambda case: case.title))
    return [case for part in parts for case in _of_one_kind(path, part, model)]


def _of_one_kind(path: Path, cases: list[KnownAnswer], model: Model) -> list[KnownAnswer]:
    cipher, words = model.program.cipher, f"{cases[0].title}\n{path.stem.replace('_', ' ')}"
    right = [case for case in cases if not case.forged]
    ends = dict.fromkeys((right[0], right[len(right) // 2], right[-1]))
    calls_tried = [call for case in ends for call in calls_of(case, cipher)]
    agree = [model.run(call.request) == call.response for call in calls_tried]
    is_block, is_titled = cipher.family == "block", bool(_MONTE_CARLO.search(words))
    if all(agree):
        return cases
    if mode := is_block and _OTHER_MODE.search(words):
        raise InputError(
            f"{path} tests the mode {mode[1].upper()}, and {cipher.name} is the block cipher "
            "alone. Use the file for ECB."
        )
    for word, pattern in _SYSTEMS.items():
        if (system := re.search(pattern, words)) and word not in cipher.name and not any(agree):
            raise InputError(
                f"{path} is a file of {system[0]}, and {cipher.name} gives none of the answers "
                f"tried. Use this cipher's own file; if it is that cipher, put '{word}' in its "
                "name."
            )
    if any(agree) or len(calls_tried) > len(ends):
        return cases
    _refuse_another_algorithm(path, cases[0].title, cipher.name)
    if is_titled and not is_block:
        raise InputError(
            f"{path} is a Monte Carlo test, and those are run for block ciphers only. Use a file "
            f"with one answer of {cipher.name} in each entry."
        )
    if not is_block:
        return cases
    is_aesavs = re.search(_SYSTEMS["aes"], words)
    is_chained = len(cases) > 1 and all(map(_follows, pairwise(cases[:3])))
    lengths = [_AESAVS_CALLS, *[_AES_CONTEST_CALLS] * ((is_titled or is_chained) and not is_aesavs)]
    first, answer = cases[0], cases[0].response.output
    found = (n for n in lengths if chain_of(replace(first, calls=n), model)[-1] == answer)
    calls = next(found, _AESAVS_CALLS if is_titled or is_chained else 1)
    return [replace(case, calls=calls) for case in cases]


def _refuse_another_algorithm(path: Path, title: str, name: str) -> None:
    algorithm = title.removeprefix(wycheproof.TITLE)
    theirs, ours = (re.sub(r"[\W_]", "", text.lower()) for text in (algorithm, name))
    if algorithm != title and theirs not in ours:
        raise InputError(
            f"{path} is {title}, and {name} gives none of the answers tried. Use this cipher's "
            f"own file; if it is that cipher, put '{theirs}' in its name."
        )


def _follows(pair: tuple[KnownAnswer, KnownAnswer]) -> bool:
    """Each Monte Carlo entry starts where the last one ended, under another key."""
    earlier, later = pair
    forward = later.request.message == earlier.response.output
    backward = later.response.output == earlier.request.message
    return (forward or backward) and later.request.key != earlier.request.key
