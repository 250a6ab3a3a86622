"""Finds the rows of numbers in source code, LaTeX, a spreadsheet export or pasted text."""

from __future__ import annotations

import ast
import re
import unicodedata
import warnings

from sharesmith._share_gen.table_text.arrays import SMALLEST_ARRAY, rows_of_array
from sharesmith._share_gen.table_text.cases import rows_of_case
from sharesmith._share_gen.table_text.lines import rows_of_lines
from sharesmith._share_gen.table_text.words import Row, pairs_of

_COMMENTS = re.compile(
    r"/\*.*?\*/|\"\"\".*?\"\"\"|'''.*?'''|(?://|#(?![A-Z/0]+[!?]|N/A)|%|(?<![-|:])-- )[^\n]*",
    re.DOTALL,
)
_LATEX_MARK = re.compile(r"&[^\n]*&|&[^\n]*\\\\")
_LATEX_NOISE = re.compile(
    r"\\(?:begin|end|caption|label|cline|cmidrule|setlength|renewcommand)\*?"
    r"(?:\[[^\]]*\]|\([a-z]*\)|\{(?:[^{}]|\{[^{}]*\})*\})*"
    r"|\\multi(?:column|row)\{[^{}]*\}\{[^{}]*\}|\\\\(?:\[[^\]]*\])?|\\[A-Za-z]+|\\[,;! ]|[$~]"
)
_INDEXED_ENTRY = re.compile(r"(?<!\w)\w*[\[(] *([0-9a-fx]+) *[\])] *=(?= *[0-9a-f])", re.IGNORECASE)
_STRING = re.compile(
    r"""(?<![\w'"\\])b?("(?:[^"\\\n]|\\.){1,1024}+"|'(?:[^'\\\n]|\\.){1,1024}+')"""
)
_DEFINED_CONSTANT = re.compile(r"#(?= *define +\w+ +\(?0x[0-9a-f_]{8})", re.IGNORECASE)
_GROUPED_DIGITS = re.compile(r"(?:\b0[xb]|\d'[hb])[0-9a-f_]+", re.IGNORECASE)
_VHDL_HEX = re.compile(r'(?<![\w"])x"([0-9a-f_]+)"', re.IGNORECASE)
_VHDL_MARK = re.compile(r"\b(?:when|std_u?logic\w*|downto)\b", re.IGNORECASE)


def find_rows(text: str) -> list[Row]:
    """Return the table's rows, with everything around them left out."""
    text = unicodedata.normalize("NFKC", text)
    text = re.sub("[\u200b-\u200f\u2060\ufeff\x1a]", "", text)
    text = re.sub("[\u2018\u2019\u201c\u201d]", '"', re.sub("[\u2212\u2013]", "-", text))
    text = _STRING.sub(_bytes_as_array, _DEFINED_CONSTANT.sub("", text))
    text = _COMMENTS.sub(_keep_lines, text)
    if _LATEX_MARK.search(text) and ("\\" in text or "$" in text):
        return rows_of_lines(_without_latex(text), "\f")
    text = _plain_literals(re.sub("->|=>|\u2192|\u21a6", ":", text))
    if cases := rows_of_case(text):
        return cases
    text, indexed = _INDEXED_ENTRY.subn(r"\1 :", text)
    if indexed >= SMALLEST_ARRAY and (pairs := pairs_of(text, 1)):
        return pairs
    return rows_of_array(text) or rows_of_lines(text, "\n")


def _bytes_as_array(match: re.Match[str]) -> str:
    if not re.search(r"\\x[0-9a-fA-F]{2}", match[1]):
        return match[0]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            return f"[{', '.join(map(hex, ast.literal_eval('b' + match[1])))}]"
    except (SyntaxError, ValueError):
        return match[0]


def _plain_literals(text: str) -> str:
    """Spell VHDL's literals as Verilog does, and drop the underscores that group digits."""
    text = _VHDL_HEX.sub(lambda match: f"{4 * len(match[1])}'h{match[1]}", text)
    if _VHDL_MARK.search(text):
        text = re.sub(r'"([01]+)"', lambda match: f"{len(match[1])}'b{match[1]}", text)
    return _GROUPED_DIGITS.sub(lambda match: match[0].replace("_", ""), text)


def _keep_lines(match: re.Match[str]) -> str:
    return " " + "\n" * match[0].count("\n")


def _without_latex(text: str) -> str:
    """Strip the markup, and end each row with a form feed: a row may span several lines."""
    if "\\\\" not in text:
        text = text.replace("\n", "\n\f")
    text = _LATEX_NOISE.sub(
        lambda match: _keep_lines(match) + "\f" * match[0].startswith(("\\\\", "\\begin", "\\end")),
        text,
    )
    return re.sub(r"[{}]", "", re.sub(r"_\{(?:16|x|h)\}|(?<=[0-9a-fA-F])_x\b", "", text))
