"""A masked cipher as C: a header, portable code, pinned Cortex-M code, and the NIST API."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from string import Template

from sharesmith._masked_c.cipher import contract
from sharesmith._masked_c.cipher.allocate import assemble
from sharesmith._masked_c.cipher.calls import indented
from sharesmith._masked_c.cipher.control import Control
from sharesmith._masked_c.emit import asm_statements, block_comment
from sharesmith._share_gen.cipher.masking import MaskedProgram

_DATA = Path(__file__).parent / "data"
_TAG_OFFSETS = {
    "end": "bytes",
    "start": "0 * bytes",
    "before_last_block": "bytes ? (bytes - 1) / BLOCK * BLOCK : 0",
}
_SIZES = ("shares", "key_bytes", "nonce_bytes", "tag_bytes", "block_bytes", "output_bytes")
_Fields = Mapping[str, object]


def emit_cipher_c(masked: MaskedProgram, top: str) -> dict[str, str]:
    """Return the text of each file, by its name."""
    cipher, protected = masked.program.cipher, masked.shares > 1
    control = Control(masked, top)
    fields = _fields(masked, top, control)
    summary, usage = contract.summary(masked, top), contract.usage(masked)

    def source(kind: str, routines: Iterator[str], *claims: str) -> str:
        opening = block_comment(*summary, *usage, *(c.format(top=top) for c in claims * protected))
        parts = [opening + _filled("opening.c", fields), _filled(kind, fields), *routines]
        parts += [_filled("streams.c", fields), *_control(control, top)]
        return "\n\n".join(part.rstrip() for part in parts) + "\n"

    choice = f"Build either {top}.c or {top}_cortex_m.c. Each opens with what it claims."
    files = {
        f"{top}.h": block_comment(*summary, *usage, choice) + _filled("header.h", fields),
        f"{top}.c": source("portable.c", _portable(control), contract.PORTABLE),
        f"{top}_cortex_m.c": source("pinned.c", _pinned(control, top, protected), *contract.PINNED),
    }
    if cipher.family == "hash" or (cipher.family == "aead" and cipher.key_bytes):
        notes = [
            contract.NIST.format(top=top),
            *[contract.NIST_DECRYPTION] * bool(cipher.key_bytes),
        ]
        parts = (_filled(name, fields) for name in ("nist.c", f"nist_{cipher.family}.c"))
        files["api.h"] = block_comment(*summary) + _filled(f"api_{cipher.family}.h", fields)
        files[f"{top}_nist.c"] = block_comment(*summary, *notes) + "\n".join(parts)
    return files


def _filled(name: str, fields: _Fields) -> str:
    return Template((_DATA / name).read_text()).substitute(fields)


def _fields(masked: MaskedProgram, top: str, control: Control) -> _Fields:
    cipher, shares, names = masked.program.cipher, masked.shares, control.memory.names
    fields: dict[str, object] = {
        "top": top,
        "shares": shares,
        **{size: getattr(cipher, size) for size in _SIZES[1:]},
        "key_shares": 1 if masked.plain_key else shares,
        "key_words": max(1, -(-cipher.key_bytes // 4)),
        "block_words": -(-cipher.block_bytes // 4),
        "word_bytes": 4 * shares,
        "skipped_bytes": 4 * shares - 4,
        "public_words": max(1, len(names["p"])),
        "secret_words": max(1, len(names["s"]) * shares),
        "fresh_words": control.library.random_words,
        "room": cipher.output_bytes or "call->bytes",
        "tag_offset": _TAG_OFFSETS[cipher.tag_position],
        "memory_map": f"{_map('s', names['s'], shares)}\n{_map('p', names['p'], 1)}",
        "prototypes": "\n".join(
            f"{prototype};" for name in control.operations for prototype in _prototypes(top, name)
        ),
    }
    sizes = (f"#define {top}_{size.upper()} {fields[size]}" for size in _SIZES if fields[size])
    helpers = _filled("key_helpers.h", fields) if cipher.key_bytes else ""
    return {**fields, "sizes": "\n".join(sizes), "key_helpers": helpers}


def _map(area: str, names: list[str], stride: int) -> str:
    entries, start = [], 0
    for name, run in groupby(names, key=lambda name: name.rstrip("0123456789").rstrip()):
        entries.append(f"{start * stride}~{name.replace(' ', '~')}")
        start += len(list(run))
    text = f"In {area}, from: {', '.join(entries)}."
    return textwrap.fill(text, 100, initial_indent=" * ", subsequent_indent=" * ").replace("~", " ")


def _prototypes(top: str, name: str) -> tuple[str, str]:
    return (
        f"int {top}_{name}(const {top}_call *call)",
        f"int {top}_{name}_windowed(const {top}_call *call, {top}_window *window)",
    )


def _function(head: str, body: list[str]) -> str:
    return "\n".join([head, "{", *indented(body), "}"])


def _portable(control: Control) -> Iterator[str]:
    for name, routine in control.library.routines.items():
        body = control.library.printer.statements(routine)
        yield _function(
            f"static NOINLINE void {name}(uint32_t *s, uint32_t *p)", ["(void)p;", *body]
        )


def _pinned(control: Control, top: str, protected: bool) -> Iterator[str]:
    for number, (name, routine) in enumerate(control.library.routines.items()):
        lines = [f"PINNED void {name}(uint32_t *s UNUSED, uint32_t *p UNUSED)", "{"]
        for wide in (True, False):
            assembly = assemble(routine, f"{top}_cut_{number}", wide, protected)
            lines.append("#if defined(__thumb2__)" if wide else "#else /* Cortex-M0 */")
            lines += asm_statements(assembly.lines, "")
        yield "\n".join([*lines, "#endif", "}"])


def _control(control: Control, top: str) -> Iterator[str]:
    if tables := control.library.printer.tables():
        yield "\n".join(tables)
    yield from control.library.functions
    for name, body in control.operations.items():
        whole, windowed = _prototypes(top, name)
        yield _function(f"static void do_{name}(work *w)", body)
        yield _function(whole, [f"return run(do_{name}, call, NULL);"])
        yield _function(windowed, [f"return run(do_{name}, call, window);"])
