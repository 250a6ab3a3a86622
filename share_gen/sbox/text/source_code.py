"""The grammar of one array or one case statement of C, Rust, Verilog or VHDL.

Every word of the text must fit the grammar, so nothing that computes can go unread.
"""

from __future__ import annotations

import math
import re
from dataclasses import replace

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox.text.declared_types import require_fit, result_types
from sharesmith._share_gen.sbox.text.entries import (
    Entry,
    TableEntries,
    can_permute,
    entry_of,
    not_plain,
    parse_entry,
)
from sharesmith._share_gen.sbox.text.layout import by_input, refuse_permutations

# In these patterns, a space stands for any white space or none.
_LITERAL = r"""(?:x?"\w+"|-?[\w']+(?:\.0*)?)(?![\w'?.])"""
_ARROW = r"(?:->|=>|:|=)"
_HEAD = r"#(?:include|pragma)[^\n]*|#ifndef (\w+) #define \1\b|#define \w+\b \d+[\t\x20]*\n"
_DECLARATION = (
    r"(?:type\b[\w\s]+\([\w\s]+\) of\b[\w\s]+(?:\([\w\s]+\))? ; )?"
    r"(?:[\w\s<>,&]|:(?!\n)|\[[\w\s:;]*\]|\(\([\w\s()]+\)\))+?(?<![<&,\s]) :?= "
    r"|#define \w+ (?=\{)|[\w-]+ :"
)
_LOOKUP = r"[\w\s]+\([\w\s,]*\) \{ return \w+ \[ \w+ (?:& (?:15|255|0xff?) )?\] ; \}"
# What may stand around a case statement: declarations and brackets, which compute nothing.
_PORT = r"[\w\s,]+: (?:in|out)\b \w+ (?:\([\w\s]+\))?"
_BEFORE_CASE = (
    rf"(?:library|use)\b [\w.]+ ;|(?:entity|architecture)\b[\w\s]+?\bis\b"
    rf"|port \((?:{_PORT} ;? )++\) ;"
    r"|(?:\w+ : )?process\b (?:\([\w\s,]*\))? (?:is\b)?|begin\b|end\b[\w\s]*;|unique\b"
    r"|always(?:_comb)?\b (?:@ (?:\*|\([\w\s,*]*\)))?"
    r"|\w+\s[\w\s]+\([\w\s]+\s\w+ \) \{(?: \w+\s[\w\s]+;)?"
)
_SELECTOR = r"(?:case[xz]?|switch) \( \w+ (?:& (?:15|255|0x0?ff?) )?\) \{?|case\b \w+\s+is\b"
_AFTER_CASE = r"\}|endcase\b|end\b(?:[\w\x20]*;)?|#endif"
_UNDEFINED = r"""(?:\d*'[bh][xz]+|\( others => '.' \)|x?"[-xu]+")"""
_VERILOG = re.compile(r"'|:[^\[]*\]|\b(?:assign|wire|reg|logic|localparam|parameter)\s+\w")
_CLOSING = {"{": r"\}", "[": r"\]", "(": r"\)"}


def read_source(code: str) -> TableEntries:
    """Read code that has no comments."""
    source = _Source(code)
    source.skip(_HEAD)
    is_case = re.search(r"\b(?:case[xz]?|when|default)\b|\d *:\s*\w+ *<?=", code, re.IGNORECASE)
    layout = source.case() if is_case else source.array()
    source.need(r"\Z")
    # Bare hex is no literal in any of these languages, but papers write a permutation so.
    names = [entry for entry in layout.values if entry.text[0].isalpha()]
    if names and (re.search(";|#|import", code) or not can_permute(layout.values)):
        raise InputError(
            f"line {names[0].line}: {names[0].text[:40]!r} could be a name in a program. "
            "If it is a hex number, write the entries with 0x."
        )
    return layout


class _Source:
    def __init__(self, code: str) -> None:
        self.code = code
        self.at = 0
        self.is_vhdl = re.search(r"\b(?:when|constant)\b", code, re.IGNORECASE)
        self.is_c = re.search(r"\bswitch\b|\bcase\s+\w+\s*:|[=\]]\s*\{[^']*;|#define", code)

    def take(self, pattern: str) -> re.Match[str] | None:
        spaced = f" (?:{pattern})".replace(" ", r"\s*+")
        match = re.compile(spaced, re.IGNORECASE).match(self.code, self.at)
        self.at = match.end() if match else self.at
        return match

    def need(self, pattern: str) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        self.take("")
        raise not_plain(self.code[self.at :] or "the end of the file", self.line())

    def skip(self, pattern: str) -> None:
        while self.take(pattern):
            pass

    def line(self) -> int:
        return self.code.count("\n", 0, self.at) + 1

    def number(self) -> Entry:
        text = self.need(_LITERAL)[0].strip()
        word = text.replace("_", "") if text[0].isdigit() or '"' in text else text
        if word[:2].lower() == 'x"':
            word = f"{4 * len(word[2:-1])}'h{word[2:-1]}"
        elif word[0] == '"' and self.is_vhdl:
            word = f"{len(word) - 2}'b{word[1:-1]}"
        elif re.fullmatch("0[bB][01]", word):
            word = f"0b0{word[2]}"
        if not (entry := parse_entry(word, self.line())):
            raise not_plain(text, self.line())
        if (size := _size(entry)) and (entry.value(10) or 0) >> size:
            raise InputError(f"line {entry.line}: {text} does not fit its size. Correct one.")
        return entry

    def based(self, entries: list[Entry]) -> list[Entry]:
        """In code, plain digits are decimal, and in C a leading zero makes them octal."""
        bare = [entry.digits for entry in entries if entry.base is None]
        padded = "".join(digits for digits in bare if digits[0] == "0" and digits[1:])
        is_paper = padded and (";" not in self.code or (self.is_c and max(padded) > "7"))
        if is_paper or not all(map(str.isdigit, bare)):
            return entries
        bases = [8 if self.is_c and re.match(r"0\d", e.digits) else 10 for e in entries]
        return [replace(e, base=e.base or base) for e, base in zip(entries, bases, strict=True)]

    def array(self) -> TableEntries:
        if self.take(rf"(?=\w*[\[(] {_LITERAL} [\])] = {_LITERAL}|{_LITERAL} (?:->|=>))"):
            return self.pairs(r"\Z")
        declaration = self.need(f"{_DECLARATION}|")[0]
        opening = self.need(r"""(?:&|'|new \w+ \[ \]|\[[\w.]*\]\w+)? ([\[{(])|"(?:\\x\w\w)+["]""")
        if not opening[1]:
            rows = [[entry_of(f"0{byte}", self.line()) for byte in re.findall("x..", opening[0])]]
        elif self.take(rf"(?=\[ {_LITERAL} \] =|{_LITERAL} (?::|=>))"):
            rows = [list(self.pairs(_CLOSING[opening[1]]).values)]
        else:
            rows = self.rows(_CLOSING[opening[1]])
            _require_known_order(declaration, opening[0].strip(), rows[0][0])
        refuse_permutations(rows)
        flat = [entry for row in rows for entry in row]
        _require_declared(self.code[: opening.start()], rows)
        end = self.at
        self.skip(rf"[;.]|#endif|{_LOOKUP}")
        values = self.based(flat) if "," in self.code else flat
        require_fit(declaration, values)
        require_fit(self.code[end:].partition("(")[0], values)
        return TableEntries(values, (), "an array")

    def rows(self, closing: str) -> list[list[Entry]]:
        """Read a list, or a list of lists."""
        rows = []
        while bracket := self.take(r"'?([\[{(])"):
            rows.append(self.row(_CLOSING[bracket[1]]))
            self.take(",")
        return rows if rows and self.need(closing) else [self.row(closing)]

    def row(self, closing: str) -> list[Entry]:
        entries = [self.number()]
        gap = "," if self.take("(?=,)") else ""
        while not self.take(rf",? {closing}"):
            self.need(gap)
            entries.append(self.number())
        return entries

    def pairs(self, closing: str) -> TableEntries:
        """Read `x: y`, `x -> y`, `[x] = y` or `S(x) = y`, all spelled as the first is."""
        inputs, values = [], []
        name = re.escape(self.need(r"(?=(\w*[\[(]|))")[1])
        while not self.take(closing):
            self.need(name)
            inputs.append(self.number())
            self.need(rf"[\])] {_ARROW}" if name else _ARROW)
            values.append(self.number())
            self.take("[,;]")
        if closing != r"\Z" or ";" in self.code:
            inputs, values = self.based(inputs), self.based(values)
        return by_input(inputs, values, "pairs of x and S(x)")

    def case(self) -> TableEntries:
        self.skip(_BEFORE_CASE)
        head = self.code[: self.at]
        is_select = self.take(r"with\b \w+\s+select\b \w+ <=")
        if not is_select:
            self.take(_SELECTOR)
            self.need(r'(?=(?:when|case)? (?:\d|x?"|default))')
        inputs: list[Entry] = []
        values: list[Entry] = []
        default: list[Entry] = []
        target = ""
        while not self.take(rf"(?=\Z|{_AFTER_CASE})"):
            if is_select:
                value = [] if self.take(_UNDEFINED) else [self.number()]
                choices = self.choices(r"when\b", "[,;]")
            else:
                choices = self.choices(r"(?:when|case)?", ":|=>|(?<=default)")
                target, value = self.assignment(target)
            if default or (choices and not value):
                raise InputError(f"line {self.line()}: give this arm a number, before the default.")
            inputs += choices
            values += value * len(choices)
            default = [] if choices else value
        self.skip(_AFTER_CASE + (r"|return \w+ ;" if target == "return" else f"|return {target} ;"))
        inputs, values = self.based(inputs), self.based(values + default)
        require_fit(result_types(head, target), values)
        missing = _missing(inputs, bool(default))
        values = values[: len(inputs)] + values[-1:] * len(missing)
        return by_input(inputs + missing, values, "a case statement")

    def choices(self, opening: str, closing: str) -> list[Entry]:
        """Return the inputs of an arm; none for the default. In C and Verilog, | computes."""
        self.need(opening)
        found = [] if self.take(r"(?:default|others)\b") else [self.number()]
        while found and self.take(r"\|" if self.is_vhdl else r",|: case\b"):
            found.append(self.number())
        self.need(closing)
        return found

    def assignment(self, target: str) -> tuple[str, list[Entry]]:
        """Return what all arms assign to, or "return", and this arm's value if it has one."""
        is_block = self.take(r"begin\b")
        target = self.need(rf"(?-i:{target})\b" if target else r"\w+")[0].strip()
        if target != "return":
            self.need("[<:]?=")
        value = [] if self.take(_UNDEFINED) else [self.number()]
        self.need("; end" if is_block else ";")
        if self.is_c and target != "return":
            self.need(r"break ;|(?=\})")
        return target, value


def _size(entry: Entry) -> int:
    size = re.match(r"(\d{1,2})'", entry.text)
    return int(size[1]) if size else 0


def _require_declared(head: str, rows: list[list[Entry]]) -> None:
    """A compiler would fill a longer array or row with zeros."""
    macros = dict(re.findall(r"#define\s+(\w+)\s+(\d+)\s", head))
    sizes = [macros.get(size, size) for size in re.findall(r"[\[;,]\s*(\w*)\s*[\]>]", head)]
    known = [entry_of(size, 1).value(10) or 0 if size[:1].isdigit() else 0 for size in sizes]
    widths = {len(row) for row in rows}
    is_ragged = rows[1:] and (len(widths) > 1 or (any(known) and widths.isdisjoint(known)))
    if is_ragged or (known and math.prod(known) not in (0, sum(map(len, rows)))):
        raise InputError(
            f"the array is declared with {' by '.join(sizes) or 'equal rows of'} entries but holds "
            f"{' + '.join(str(len(row)) for row in rows[:16])}. Write out every entry."
        )


def _require_known_order(declaration: str, bracket: str, first: Entry) -> None:
    """In Verilog and VHDL, the first entry is often that of the highest input."""
    is_verilog = "{" in bracket and _VERILOG.search(f"{bracket} {first.text} {declaration}")
    is_ascending = bracket[0] == "'" and re.search(r"\[(?:\d+|0 *:[^\]]*)\]\s*=", declaration)
    is_other_range = re.search(r"(?i)\barray\s*\((?!\s*0\s+to\b)", declaration)
    if (is_verilog and not is_ascending) or is_other_range:
        raise InputError(
            f"line {first.line}: in a concatenation or a descending range, {first.text!r} could "
            "be the first entry or the last. Write the entries alone, from that of input 0 on."
        )


def _missing(choices: list[Entry], has_default: bool) -> list[Entry]:
    """List the inputs that no arm names. The size of the literals gives the input's width."""
    given = {choice.value(16) for choice in choices}
    bits = max(map(_size, choices), default=0)
    is_whole = given == set(range(len(given))) and len(given).bit_count() == 1
    if has_default and not is_whole and not 0 < bits <= 8:
        raise InputError(
            "its default stands for some inputs, but the choices do not show the input's "
            "width. Write an arm for every input."
        )
    missing = [x for x in range(1 << min(bits, 9)) if x not in given and bits]
    if missing and (is_whole or not has_default):
        raise InputError(
            f"its choices have {bits} bits, but there is no arm for {missing[0]:#x}. "
            "Write an arm for every input, or correct the size of the choices."
        )
    return [entry_of(hex(x), choices[-1].line) for x in missing]
