"""Names and comments that tie generated Verilog and C to the description.

Register names, function names, file names and source lines are a user's text. They reach an
identifier only through `identifier`, and a comment only through `comment_text`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from sharesmith._share_gen.cipher.language.bits import Bit, Bits
from sharesmith._share_gen.cipher.language.expressions import addend, leaves
from sharesmith._share_gen.cipher.program import (
    Assign,
    Blocks,
    Call,
    Layer,
    Origin,
    Refresh,
    SeedGuards,
    Send,
    Statement,
    When,
    While,
)

_MAX_SOURCES = 3
_MAX_REFERENCE = 88
# Synthesis, lint and coverage tools obey comments that hold one of these words.
_PRAGMA = re.compile(
    r"(?=verilator|verible|synthesis|synopsys|synplify|pragma|cadence|ambit|altera|xilinx|exemplar"
    r"|spyglass|translate_o|full_case|parallel_case|coverage|coverity|lint|cppcheck|polyspace|prqa"
    r"|lcov_|gcovr_|clang-format)(.)",
    re.IGNORECASE,
)


def identifier(text: str) -> str:
    """Return the ASCII letters and digits of a text, with one `_` for whatever is between them.

    The result can be a keyword, or start with a digit: use it as a part of a longer name.
    """
    return "_".join(re.findall(r"[A-Za-z0-9]+", text))


def comment_text(text: str) -> str:
    """Return one line that is only text inside `/* ... */` or after `//`, in C and in Verilog."""
    text = re.sub(r"[^ -~]|[\\`$]", "?", " ".join(text.split()))
    text = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)
    return _PRAGMA.sub(r"\1-", text)


def source_reference(origin: Origin | None) -> str:
    """Return a comment such as `ascon.py:46: word ^= word.ror(first)`, or "" without an origin."""
    if origin is None:
        return ""
    text = comment_text(f"{origin.file}:{origin.line}: {origin.text}").rstrip(":")
    return text if len(text) <= _MAX_REFERENCE else f"{text[: _MAX_REFERENCE - 4].rstrip()} ..."


def bits_name(bits: Iterable[Bit]) -> str:
    """Name some bits of registers, inputs or counters: `x`, `x_192to319`, `x_bit0` or `x_and_k`."""
    wires = set(bits)
    sources = sorted({wire.node.name for wire in wires})
    name = "_and_".join(map(identifier, sources[:_MAX_SOURCES]))
    if len(sources) != 1 or len(wires) == next(iter(wires)).node.width:
        return name + "_etc" * (len(sources) > _MAX_SOURCES)
    low, high = min(wire.place for wire in wires), max(wire.place for wire in wires)
    if high - low + 1 > len(wires):
        return name
    return f"{name}_bit{low}" if low == high else f"{name}_{low}to{high}"


def action_name(statement: Statement) -> str:
    """Say what a masked statement does, such as `add_key_to_x_192to319` or `sbox_aes_on_x`."""
    match statement:
        case Assign(target, value):
            return _assignment_name(target, value)
        case Layer(name, _, reads, writes):
            written = bits_name(leaves(writes))
            if len(writes) < len(reads) and name == "and":
                return f"add_product_to_{written}"
            return f"{'' if 'sbox' in name else 'sbox_'}{identifier(name)}_on_{written}"
        case Refresh(target):
            return f"refresh_{bits_name(target.wires)}"
        case SeedGuards(register):
            return f"seed_{identifier(register)}"
        case Send(kind):
            return f"send_{kind}"
        case When(condition) | While(condition):
            return f"test_{bits_name(leaves([condition])) or 'constant'}"
        case Blocks(stream):
            return f"{stream}_blocks"
        case Call(name):
            return identifier(f"primitive_{name}")
    return type(statement).__name__.lower()


def in_function(name: str, origin: Origin | None) -> str:
    """Put the name of the description's function before a name."""
    function = identifier(origin.function) if origin else ""
    return f"{function}_{name}" if function[:1].isalpha() and function != "lambda" else name


class Namespace:
    """Hands out each identifier once. `reserved` are those that the generator uses itself."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self.taken = set(reserved)

    def claim(self, name: str, origin: Origin | None = None) -> str:
        """Return `name`, or if that is taken `name_line46`, and after that `name_line46_v2`."""
        if name in self.taken and origin and origin.line:
            name = f"{name}_line{origin.line}"
        unique, version = name, 1
        while unique in self.taken:
            version += 1
            unique = f"{name}_v{version}"
        self.taken.add(unique)
        return unique


def _assignment_name(target: Bits, value: Bits) -> str:
    written, read = bits_name(target.wires), leaves([value])
    own = {wire.node for wire in target.wires}
    others = {wire.node for wire in read} - own
    # A block's length only cuts and pads it, so the block's name says enough.
    named = {node for node in others if (node.op, node.name) != ("input", "length")} or others
    sources = bits_name(wire for node in named for wire in node.bits.wires)
    if not read:
        return f"set_{written}"
    if all(wire.node not in own for wire in read):
        return f"load_{written}_from_{sources}"
    added = addend(target, value)
    if added is not None and all(wire.node not in own for wire in leaves([added])):
        is_constant = all(node.op == "counter" for node in others)
        return f"add_{'constant' if is_constant else sources}_to_{written}"
    if others:
        return f"update_{written}_with_{sources}"
    return f"{'mix' if any(wire.node.operands for wire in value.wires) else 'move'}_{written}"
