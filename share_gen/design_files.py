"""Writes a design's files all or nothing, and never over anything that is somebody else's."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError
from sharesmith._base.files import atomic_path
from sharesmith._share_gen.design import MANIFEST, Design

_SEAL = "manifest_sha256"
_UNSEALED_KEYS = """
    format name kind shares top verilog c c_cortex_m c_header sha256 table bits_in bits_out latency
    random_bits structure derivation layer c_nist testbench program family operations key_bytes
    nonce_bytes block_bytes tag_bytes output_bytes key optimize interface unroll clock_gating ports
    seed_bits random_bits_per_round random_bits_per_operation layers warning
"""
"""All that a manifest had before it carried its own hash."""


def check_destination(directory: Path) -> None:
    """Refuse, before any long search, a place that cannot take a design."""
    check_folder(directory)
    _files_written_before(directory)


def check_folder(directory: Path) -> None:
    """Refuse a folder that cannot be made or written in."""
    existing = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"{existing} is not a folder. Give -o a new or existing folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write in {existing}. Give -o another folder.")


def is_unedited(design: Design) -> bool:
    """Say whether every source is as it was generated, so that the manifest describes it."""
    hashes = _mapping(design, "sha256")
    return all(_has_digest(path, hashes.get(path.name)) for path in design.source_files)


def fingerprint(design: Design) -> str:
    """Return one hash of the design's sources as they are now."""
    return joint_digest(design.source_files)


def joint_digest(files: Iterable[Path]) -> str:
    return _digest(b"".join(hashlib.sha256(path.read_bytes()).digest() for path in files))


def named_files(design: Design) -> list[Path]:
    """List every file that the manifest names."""
    names = [*_layer_files(design), *_mapping(design, "sha256")]
    names += [design.manifest[key] for key in ("c_header", "program") if key in design.manifest]
    return list(dict.fromkeys([*design.source_files, *(design.directory / str(n) for n in names)]))


def unchecked_files(design: Design, checked: Collection[Path]) -> list[str]:
    """Name each file that the manifest knows and no check has read, with what it is."""
    hashes, found = _mapping(design, "sha256"), []
    for path in (path for path in named_files(design) if path not in checked and path.is_file()):
        is_edited = path.name in hashes and not _has_digest(path, hashes[path.name])
        # As generated, the header only declares the function that was checked.
        if path.name != design.manifest.get("c_header") or is_edited:
            notes = ["guarded layer"] * (path.name in _layer_files(design))
            notes += ["edited since gen"] * is_edited
            found.append(f"{path.name} ({', '.join(notes)})" if notes else path.name)
    return found


def _layer_files(design: Design) -> list[str]:
    layer = _mapping(design, "layer")
    return [str(layer[key]) for key in ("verilog", "c_header") if key in layer]


def _mapping(design: Design, key: str) -> Mapping[str, Any]:
    return value if isinstance(value := design.manifest.get(key), dict) else {}


def has_later_keys(manifest: Mapping[str, Any]) -> bool:
    """Say whether a manifest has a key that none had before they carried their own hash."""
    return not manifest.keys() <= set(_UNSEALED_KEYS.split())


def write_design_files(
    directory: Path, manifest: Mapping[str, Any], sources: Mapping[str, str]
) -> dict[str, Any]:
    """Write the sources, and the manifest with their hashes added; return that manifest.

    An earlier design in the folder is replaced. A file that its manifest does not list, or that
    has been edited since, is never touched, and neither is an edited manifest.
    """
    check_destination(directory)
    contents = {name: text.encode() for name, text in sources.items()}
    complete = {**manifest, "sha256": {name: _digest(data) for name, data in contents.items()}}
    complete[_SEAL] = _seal(complete)
    contents[MANIFEST] = _manifest_text(complete).encode()
    if not directory.exists():
        with atomic_path(directory) as draft:
            draft.mkdir()
            for name, data in contents.items():
                (draft / name).write_bytes(data)
        return complete

    ours = _files_written_before(directory)
    for name, data in contents.items():
        path = directory / name
        if os.path.lexists(path) and name not in ours:
            if not _has_digest(path, _digest(data)):
                raise _not_ours(path)
            ours.append(name)
    _swap(directory, ours, contents)
    return complete


def _files_written_before(directory: Path) -> list[str]:
    """List the manifest of an earlier design, then those of its files that are unchanged."""
    path = directory / MANIFEST
    if not os.path.lexists(path):
        return []
    try:
        manifest = json.loads(text := path.read_bytes())
        hashes = dict(manifest["sha256"])
        is_ours = text == _manifest_text(manifest).encode() and _is_as_written(manifest)
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        is_ours = False
    if not is_ours:
        raise _not_ours(path)
    present = set(os.listdir(directory)) - {MANIFEST}
    unchanged = [
        name for name in hashes if name in present and _has_digest(directory / name, hashes[name])
    ]
    return [MANIFEST, *unchanged]


def _is_as_written(manifest: Mapping[str, Any]) -> bool:
    if _SEAL in manifest:
        return bool(manifest[_SEAL] == _seal(manifest))
    # An edit that matters names other sources, or adds a key: the rest describes those sources.
    top = manifest["top"]
    lists = {"verilog": [f"{top}.v"], "c": [f"{top}.c"], "c_cortex_m": [f"{top}_cortex_m.c"]}
    return not has_later_keys(manifest) and all(
        manifest[key] == names and names[0] in manifest["sha256"] for key, names in lists.items()
    )


def _seal(manifest: Mapping[str, Any]) -> str:
    return _digest(_manifest_text({k: v for k, v in manifest.items() if k != _SEAL}).encode())


def _swap(directory: Path, old: list[str], new: Mapping[str, bytes]) -> None:
    """The manifest leaves first and arrives last, so a mix of two designs never opens."""
    try:
        with tempfile.TemporaryDirectory(prefix=".sharesmith-", dir=directory) as scratch:
            for name, data in new.items():
                Path(scratch, f"new-{name}").write_bytes(data)
            moves = [(directory / name, Path(scratch, f"old-{name}")) for name in old]
            moves += [(Path(scratch, f"new-{name}"), directory / name) for name in new]
            done: list[tuple[Path, Path]] = []
            try:
                for source, destination in moves:
                    source.replace(destination)
                    done.append((source, destination))
            except BaseException:
                for source, destination in reversed(done):
                    destination.replace(source)
                raise
    except OSError as error:
        raise InputError(
            f"Cannot write in {directory}: {error.strerror}. Give -o another folder."
        ) from None


def _manifest_text(manifest: Mapping[str, Any]) -> str:
    """One key a line, so that the table stays on one."""
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in manifest.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _has_digest(path: Path, digest: object) -> bool:
    return path.is_file() and _digest(path.read_bytes()) == digest


def _not_ours(path: Path) -> InputError:
    return InputError(
        f"{path} is in the way: sharesmith did not write it, or it has been edited since. "
        "Move it, or give -o another folder."
    )
