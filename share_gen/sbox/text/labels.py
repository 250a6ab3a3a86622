"""What the name of a row or a column says: that it holds the inputs, the outputs, or neither."""

from __future__ import annotations

import re

_ASIDE = re.compile(r"[(\[](?:hex|dec|bin)[a-z.]*[)\]]|\[\d+[ :]\d+\]", re.IGNORECASE)
_INPUTS = {"x", "i", "in", "din", "input", "inputs", "idx", "index", "addr", "address", "from"}
_OUTPUTS = {"y", "out", "dout", "output", "outputs", "result"}
_FILLERS = {"value", "values", "hex", "dec", "bin", "bits", "nibble", "byte", "sbox", "data"}
_ARGUMENT = re.compile(r"\S ?[(\[] ?([^\W\d]\w*) ?[)\]]")


def cells_of(line: str) -> tuple[str, ...]:
    """Split a line of column names."""
    line = _ASIDE.sub("", line).strip()
    cells = re.split(r"[,;\t|&:]| {2,}", line)
    cells = cells if len(cells) > 1 else re.split(r" (?![(\[])", line)
    return tuple(name for cell in cells if (name := cell.strip(" \n\"'*`")))


def is_input(label: str, beside: str = "") -> bool:
    """Say whether a label names the input: by custom, or as the argument of the one beside it."""
    if label and _argument(beside) == label.lower():
        return True
    words = _words(label) - _FILLERS
    return bool(words) and words <= _INPUTS and not _argument(label)


def is_output(label: str) -> bool:
    return bool(_argument(label) or _words(label) & _OUTPUTS)


def _argument(label: str) -> str:
    """Return the x of S(x). In "Input (x)" the brackets are only a remark."""
    match = _ARGUMENT.search(_ASIDE.sub("", label))
    return match[1].lower() if match and not label.lower().startswith(("input", "index")) else ""


def _words(label: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", _ASIDE.sub("", label).lower().replace("s-box", "sbox")))
