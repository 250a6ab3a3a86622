"""Finds the code blocks of the README and docs/. docs/architecture.md explains their markers."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_FENCE = re.compile(r"^( *)```(\w*)(.*)\n((?:.*\n)*?)\1```$", re.M)
_MARKERS = {"hardware", "long", "setup"}


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    marker: str | None
    file: str | None
    text: str

    def commands(self):
        """Yield each command of a shell block, its words, and whether it must exit with 1."""
        for line in re.sub(r"\\\n|(?<=\|)\n", " ", self.text).splitlines():
            if words := shlex.split(line, comments=True):
                yield line, words, bool(re.search(r" # .*\b(must leak|leaks|fails)$", line))


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    for match in _FENCE.finditer(text):
        place = f"{page.name}:{text.count(chr(10), 0, match.start()) + 1}"
        language, word, body = match[2], match[3].strip(), textwrap.dedent(match[4])
        file = word.removeprefix("file=") if word.startswith("file=") else None
        assert file or not word or word in _MARKERS, f"{place}: {word!r} is none of {_MARKERS}"
        is_shell = language in ("bash", "shell", "console") or not language
        assert not (is_shell and re.search(r"(?m)^sharesmith ", body)), f"{place}: mark it as sh"
        yield Block(place, language, word if word in _MARKERS else None, file, body)
