"""One channel of an oscilloscope's files: the others hold a trigger or another probe.

A folder of such files is one set, in an order that labels from elsewhere can rely on.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.source import ReadRequest, Source, join, listed

# Scopes save their set-up as text beside each waveform, so the first of these kinds found is read.
_KINDS = (
    (".trc", ".trs"),
    (".bin", ".raw", ".dat", ".h5", ".hdf5"),
    (".csv", ".tsv"),
    (".txt",),
)
_NUMBER = re.compile(r"[0-9]+")
_CHANNEL_IN_NAME = re.compile(r"^[CFMZ]\d(?!\d{3})|(?i:ch|channel)[ _]?\d(?!\d)")
_CHANNEL = re.compile(r"(?:ch|chan|channel|c(?=\d))[ _]?(\d{1,2}|[a-h])\s*(?:v|[(\[].*|in \w+)?")


def is_channel(name: str) -> bool:
    return bool(_CHANNEL.fullmatch(name.strip().lower()))


def channel_key(name: str) -> str:
    """Return what `Channel 1`, `CH 1 (V)` and `1` have in common."""
    lower = name.strip().lower()
    return found[1] if (found := _CHANNEL.fullmatch(lower)) else lower


def choose_channel(
    path: Path, names: Sequence[str], wanted: str | None, advice: str = ""
) -> tuple[str, list[str]]:
    """Return the channel to read, and a warning that names the others."""
    matches = [name for name in names if wanted is None or channel_key(name) == channel_key(wanted)]
    if len(matches) != 1:
        fault = "has several channels" if matches else f"has no channel {wanted!r}"
        raise InputError(f"{path} {fault}. Name one of {listed(names)} with --dataset.{advice}")
    others = [name for name in names if name != matches[0]]
    # With no path in it, a folder's files give this warning once.
    warning = f"Only the channel {matches[0]} is read, not {listed(others)}."
    return matches[0], [warning] * bool(others)


def read_folder(
    folder: Path, request: ReadRequest, read: Callable[[Path, ReadRequest], Source]
) -> Source:
    visible = [entry for entry in folder.iterdir() if entry.name[0] != "."]
    given = {file.name for file in request.side_files if file.parent.resolve() == folder.resolve()}
    visible = [entry for entry in visible if entry.name not in given]
    files, is_chosen = _one_channel(folder, _trace_files(folder, visible), request.dataset)
    request = replace(request, in_folder=True, dataset=None if is_chosen else request.dataset)
    parts = [read(file, request) for file in files]
    channels = {channel_key(part.channel): part.channel for part in parts if part.channel}
    _require_one(folder, set(channels.values()))
    joined = join(str(folder), parts)
    others = sorted({entry.name for entry in visible} - {file.name for file in files})
    kind = files[0].suffix + " files" + " of that channel" * is_chosen
    skipped = [f"{folder}: only its {kind} are read, not {listed(others)}."]
    return replace(
        joined,
        files=list(map(str, files)),
        warnings=[*joined.warnings, *skipped * bool(others)],
        disorder=_disorder([file.stem for file in files], [len(part.traces) for part in parts]),
    )


def _trace_files(folder: Path, entries: Sequence[Path]) -> list[Path]:
    """List a folder's trace files with their numbers in order: 9 comes before 10."""
    found = ([e for e in entries if e.suffix.lower() in kind and e.is_file()] for kind in _KINDS)
    files = next(filter(None, found), None)
    if not files:
        suffixes = [suffix for kind in _KINDS for suffix in kind]
        raise InputError(
            f"{folder} is not a trace store, and holds no {', '.join(suffixes)} files. Name the "
            "trace file."
        )
    _require_one(folder, {file.suffix.lower() for file in files})
    return sorted(
        files, key=lambda file: (_NUMBER.sub(lambda n: n[0].zfill(20), file.name), file.name)
    )


def _one_channel(folder: Path, files: list[Path], wanted: str | None) -> tuple[list[Path], bool]:
    """Where the files' names have several channels, keep the wanted one, and say so."""
    tags = [found[0] if (found := _CHANNEL_IN_NAME.search(file.name)) else "" for file in files]
    channels = set(tags) - {""}
    if len(channels) < 2 or files[0].suffix.lower() == ".trs":
        return files, False
    chosen = {tag for tag in channels if channel_key(tag) == channel_key(wanted or "")}
    _require_one(folder, chosen or channels, ", or name one with --dataset")
    return [file for file, tag in zip(files, tags, strict=True) if tag in chosen], True


def _require_one(folder: Path, kinds: set[str], advice: str = "") -> None:
    if len(kinds) > 1:
        raise InputError(
            f"{folder} mixes {' and '.join(sorted(kinds))} files. Give each its own folder{advice}."
        )


def _disorder(names: Sequence[str], counts: Sequence[int]) -> str | None:
    """Say why these sorted names may not be the whole capture, in its order.

    Only a counter shows both. Dates and times may be day first, have 12 hours, pass midnight or
    end in a fraction, and a class or a run before a number may have been captured in any turn.
    """
    numbers = [tuple(map(int, _NUMBER.findall(name))) for name in names]
    texts = [_NUMBER.split(name) for name in names]
    if any(text != texts[0] for text in texts):
        # What follows a first number that counts, such as the plaintext, does not matter.
        numbers, texts = [found[:1] for found in numbers], [text[:1] for text in texts]
    for index, (before, after) in enumerate(pairwise(numbers)):
        if texts[index] != texts[index + 1] or before == after or not before:
            return f"the names do not say whether {names[index]} or {names[index + 1]} came first"
    varying = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
    # A file of several traces may be named after its first.
    steps = [[b - a for a, b in pairwise(column)] for column in varying]
    gaps = [[i for i, step in enumerate(found) if step not in (1, counts[i])] for found in steps]
    is_rivalled = any(
        skips and len(set(column)) == len(column) == max(column) - min(column) + 1
        for column, skips in zip(varying, gaps, strict=True)
    )
    if not varying or (not all(gaps) and not is_rivalled):
        return None
    if len(varying) > 1:
        return f"several numbers change in names such as {names[0]} and {names[-1]}"
    return f"the numbers do not count on by one from {names[gaps[0][0]]} to {names[gaps[0][0] + 1]}"
