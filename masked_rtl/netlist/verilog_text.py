"""What must be found in Verilog text, because Yosys drops it or stops at it."""

from __future__ import annotations

import re
from collections.abc import Sequence

IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_$]*"
_NOT_CODE = re.compile(r'\\\S+|"(?:[^"\\\n]|\\.)*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_MODULE = re.compile(rf"\bmodule\s+({IDENTIFIER}).*?\bendmodule\b(?:\s*:\s*\w+)?", re.DOTALL)
# In plain Verilog `bind` may be a name, but then no two more names and a bracket follow it.
_BIND = re.compile(r"(?<![\w$.])bind\s+(?!or\b)[\w$][^;()=]*?\s[\w$][^;()=]*\(")
_DIRECTIVE = re.compile(r"(`(?:define.*|(?:ifn?def|elsif|undef)\s+\w+|else\b|endif\b))|.")
_EQUAL_ARMS = re.compile(rf"\?\s*({IDENTIFIER}(?:\.\w+|\[[^][]*\])*)\s*:\s*(\1)(?=\s*[;,)}}:])")


def module_names(text: str) -> set[str]:
    return {match[1] for match in _MODULE.finditer(_code(text))}


def instantiated_names(texts: Sequence[str]) -> set[str]:
    """Return the names that stand where an instance has its module's."""
    instance = rf"(\bmodule\s+)?\b({IDENTIFIER})\b\s*(?=#|{IDENTIFIER}\s*[(\[])"
    return {name for text in texts for head, name in re.findall(instance, _code(text)) if not head}


def with_equal_arms_apart(text: str) -> str:
    """slang folds `s ? a : a`, and with it the glitches of `s`. Two inverters keep the gate."""
    for match in reversed(list(_EQUAL_ARMS.finditer(_code(text)))):
        start, end = match.span(2)
        text = f"{text[:start]}~(~{text[start:end]}){text[end:]}"
    return text


def unpacked_numbering(
    texts: Sequence[str], top: str, port: str, width: int
) -> tuple[int, bool] | None:
    """For a port that is an unpacked array of bits: its lowest index, and whether that is first."""
    name = rf"(?<![\w$.]){re.escape(port)}\s*\[([^][]*)\]\s*[,;)]"
    others = rf"(?:{IDENTIFIER}\s*(?:\[[^][]*\]\s*)?,\s*)*"
    bits = rf"\b(?:input|output)\s+(?:(?:wire|var|logic|bit|reg)\s+)*{others}"
    for code in (m[0] for text in texts for m in _MODULE.finditer(_code(text)) if m[1] == top):
        first = re.search(rf"(?<![\w$.]){re.escape(port)}(?![\w$])", code)
        of_bits = re.search(bits + name, code)
        if not (found := of_bits or (first and re.compile(name).match(code, first.start()))):
            continue
        ends = [int(end) if end.strip().isdecimal() else None for end in found[1].split(":")]
        left, right = ends if len(ends) == 2 else (0, ends[0] and ends[0] - 1)
        if left is not None and right is not None:
            return (min(left, right), left < right) if abs(left - right) + 1 == width else None
        # No index is negative, so the small end is the low one.
        if of_bits and (low := right if left is None else left) is not None and low < width - 1:
            return low, left is not None
    return None


def bind_line(text: str) -> int | None:
    """Return the line of the first `bind` statement."""
    match = _BIND.search(_code(text))
    return text.count("\n", 0, match.start()) + 1 if match else None


def without_unused_modules(texts: Sequence[str], top: str) -> list[str]:
    """Blank the modules that `top` cannot instantiate, such as a test bench. Lines stay put."""
    codes = [_code(text) for text in texts]
    modules = [list(_MODULE.finditer(code)) for code in codes]
    waiting = [match for found in modules for match in found]
    if all(match[1] != top for match in waiting):
        return list(texts)
    used = {top, *(w for code in codes for w in re.findall(IDENTIFIER, _MODULE.sub("", code)))}
    while needed := [match for match in waiting if match[1] in used]:
        waiting = [match for match in waiting if match[1] not in used]
        used.update(word for match in needed for word in re.findall(IDENTIFIER, match[0]))
    pruned = []
    for text, found in zip(texts, modules, strict=True):
        kept = text
        for match in reversed(found):
            if match[1] not in used:
                directives = _DIRECTIVE.sub(lambda part: part[1] or " ", match[0])
                kept = kept[: match.start()] + directives + kept[match.end() :]
        pruned.append(kept)
    return pruned


def _code(text: str) -> str:
    """Blank the comments, and make each string or escaped name a word of the same length."""

    def hidden(match: re.Match[str]) -> str:
        return re.sub(".", " " if match[0][0] == "/" else "_", match[0])

    return _NOT_CODE.sub(hidden, text)
