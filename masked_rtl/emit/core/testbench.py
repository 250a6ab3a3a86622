"""A self-checking test bench for a core, and the file of vectors that it reads."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import jinja2

from sharesmith._masked_rtl.emit.interfaces.base import OUTPUT_KINDS, Interface
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.cipher.model import Model, Request

_TEMPLATE = Path(__file__).parents[2] / "data" / "core_testbench.v.j2"


def emit_testbench(top: str, interface: Interface, seed_bits: int) -> str:
    """Return the module `TOP_tb`."""
    widths = {name: interface.widths[ports[0]] for name, ports in interface.inputs.items()}
    held, offset = {}, 0
    for name, width in _held_widths(interface.cipher).items():
        if name in interface.inputs:
            held[name] = offset
        offset += width
    template: jinja2.Template = jinja2.Template(
        _TEMPLATE.read_text(), trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    return template.render(
        top=top,
        io=interface,
        kinds=OUTPUT_KINDS,
        widths=widths,
        held=held,
        outputs=list(dict.fromkeys(interface.outputs.values())),
        seed_bits=seed_bits,
        value_bits=32 * (max(offset, seed_bits, *interface.widths.values()) // 32 + 1),
    )


def emit_vectors(model: Model, requests: Iterable[Request], interface: Interface) -> str:
    """Write each request with the blocks that it takes, and the outputs that are due."""
    lines = []
    for request in requests:
        log = model.transcript(request)
        flags = (
            (request.operation == "decrypt") | (not request.ad) << 1 | (not request.message) << 2
        )
        lines.append(_line(1, flags, request.key + request.nonce + request.tag))
        for stream, data, last in log.taken:
            lines.append(_line(2, last | (stream == "ad") << 1, interface.on_port(data), len(data)))
        sent = interface.due(log.sent)
        lines += [_line(3, OUTPUT_KINDS.index(kind), data) for kind, data in sent]
    return "".join(lines)


def _held_widths(cipher: Cipher) -> dict[str, int]:
    return {
        "key": 8 * cipher.key_bytes,
        "nonce": 8 * cipher.nonce_bytes,
        "tag": 8 * cipher.tag_bytes,
    }


def _line(kind: int, flags: int, data: bytes, size: int | None = None) -> str:
    return f"{kind} {flags} {len(data) if size is None else size} {data[::-1].hex() or 0}\n"
