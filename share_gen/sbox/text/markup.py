"""Takes comments and LaTeX out of a text, and tells a program from prose."""

from __future__ import annotations

import re
import unicodedata

_DIRECTIVE = r"#(?:if|else|define|include|pragma)|# *(?:ifn?def|elif|endif)\b"
_HASH = rf"(?!{_DIRECTIVE}|#[A-Z/0]+[!?]|#N/A)#[^\n]*"
_CODE_COMMENT = re.compile(
    rf"/\*.*?\*/|//(?:\\\n|[^\n])*|^ *(?:%|Table \d+[:.] )[^\n]*|{_HASH}", re.S | re.M
)
_VHDL = re.compile(r"\b(?:when|constant)\b.{0,200}(?:=>|:=|[,;])", re.IGNORECASE)
# In `7 % 4` and `8 // 2`, the mark may be an operator.
_TEXT_COMMENT = re.compile(
    rf"/\*.*?\*/|{_HASH}|(?://|%|(?<![-|:])-- )(?! *\d\w* *(?:,|$))[^\n]*|^ *(?://|%)[^\n]*",
    re.S | re.M,
)
_LATEX = re.compile(r"\\(?:\\\s|hline|begin\{)|\$[^\n]*\$ *&")
_LATEX_NOISE = re.compile(
    r"\\(?:begin|end|caption|label|cline|cmidrule|setlength|renewcommand)\*?"
    r"(?:\[[^\]]*\]|\([a-z]*\)|\{(?:[^{}]|\{[^{}]*\})*\})*"
    r"|\\multi(?:column|row)\{[^{}]*\}\{[^{}]*\}|\\\\(?:\[[^\]]*\])?|\\[A-Za-z]+|\\[,;! ]|[$~]"
)
_PROGRAM = re.compile(
    rf"{_DIRECTIVE}|[{{}}]|<<|[<:=]=|\w\(\)|\[::|(?:^| )[~^] |\\x[0-9a-f]{{2}}"
    r"|[(\[] *$|^ *[)\]]|[\[(] *\w+[ ,]+\w+[ ,]+\d|^ *[.`][a-z]+(?: |$)"
    r'|"{3}'
    r"|^ *(?:return|wire|reg|signal|module|entity|def|endcase|endmodule)\b"
    r"|^ *(?:for \w+ in \d|db +\w+,|(?!output)[a-z_.]{5,}\([\w ,]*\) *$)"
    # An assignment, unless it is a label before a row of numbers.
    r"|^ *(?!sep=)(?:[\w.\[\]():]+ +){0,2}[\w.\[\]():]+ *[-+*^|&]?="
    r"(?!(?:(?: *(?:0x)?[0-9a-fA-F]+\b){4,}+| *[0-9a-fA-F]{16,}) *$)",
    re.MULTILINE,
)
_INVISIBLE = re.compile(r"[\u200b-\u200f\u2060\ufeff\x1a]|^```\w*$", re.MULTILINE)


def tidy(text: str) -> str:
    """Undo what a PDF or a word processor does to characters, and drop Markdown's fences."""
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    text = re.sub("[\u2018\u2019\u201c\u201d]", '"', re.sub("[\u2212\u2013]", "-", text))
    return re.sub("[\u2192\u21a6]", "->", text)


def bare_code(text: str) -> str:
    code = _CODE_COMMENT.sub(_keep_lines, text)
    return re.sub("--.*", "", code) if _VHDL.search(code) else code


def bare_text(text: str) -> str:
    """Return the words and numbers alone. A form feed ends each row, as one may span lines."""
    text = _TEXT_COMMENT.sub(_keep_lines, text)
    is_latex = "&" in text and _LATEX.search(text)
    if not is_latex or "\\\\" not in text:
        text = text.replace("\n", "\n\f")
    if not is_latex:
        return text
    text = _LATEX_NOISE.sub(
        lambda match: _keep_lines(match) + "\f" * match[0].startswith(("\\\\", "\\begin", "\\end")),
        text,
    )
    return re.sub(r"[{}]", "", re.sub(r"_\{(?:16|x|h)\}|(?<=[0-9a-fA-F])_x\b", "", text))


def is_program(text: str, *, is_source: bool) -> bool:
    """Say whether a text has the marks of code. Between cells, a semicolon is none."""
    bare = bare_text(text).replace("\f", "").replace("\t", " ")
    has_words = re.search(r"\b(?!0x)\w*[g-z]", bare, re.I)
    has_cells = re.search(r'\b[0-9a-f]+"? *; *"?\d|^[^,()\n]*;[^,\n]*\S\n\w+;', bare, re.I | re.M)
    has_statement = re.search(r"; *$", bare, re.M) and not has_cells
    return bool(_PROGRAM.search(bare) or (has_words and (is_source or has_statement)))


def _keep_lines(match: re.Match[str]) -> str:
    return " " + "\n" * match[0].count("\n")
