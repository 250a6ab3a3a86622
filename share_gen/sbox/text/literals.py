"""Reads Python and JSON with their own parsers. Nothing is run."""

from __future__ import annotations

import ast
import json
import re
import textwrap
import warnings
from typing import Any

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox.text.entries import Entry, Row, TableEntries, entry_of, not_plain
from sharesmith._share_gen.sbox.text.layout import arrange, by_input

_CONVERSION = re.compile(r"list|tuple|bytes|bytearray|SBox|((np|numpy)\.)?(as)?array")
_FROM_HEX = re.compile(r"byte(s|array)\.fromhex(\s*[0-9a-fA-F]{2})+\s*")
_WHOLE_TYPE = re.compile(r"(dtype=)?'?((np|numpy)\.)?(uint\d*|int(16|32|64)?)'?")
_LOOKUP = re.compile(r"def \w+\((\w+)(?:: int)?\)(?: -> int)?:\s+return \w+\[\1\]")


def read_json(text: str) -> tuple[TableEntries | str, Any] | None:
    """Return the table or its text, and any width that is stated. None if it is no JSON."""
    try:
        # An object becomes a tuple of pairs, so that a repeated key is not lost.
        value = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        return None
    if not isinstance(value, tuple):
        return (_layout(value, "JSON", 1), None) if isinstance(value, list) else None
    tables = [item for key, item in value if key in ("table", "sbox")]
    tables = tables or [item for _, item in value if isinstance(item, list | tuple)]
    if len(tables) > 1:
        raise InputError(f"it holds {len(tables)} tables. Keep one, under the key 'table'.")
    return _layout(tables[0] if tables else value, "JSON", 1), dict(value).get("bits_out")


def parse_python(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(textwrap.dedent(text))
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise InputError(f"it is not valid Python: {error}. Correct it.") from None


def read_python(tree: ast.Module) -> TableEntries | str:
    """Take one literal. Beside it may stand imports, docstrings and a function that looks it up."""
    found = None
    for statement in tree.body:
        match statement:
            case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant(str())):
                pass
            case ast.FunctionDef() if _LOOKUP.fullmatch(ast.unparse(statement)):
                pass
            case ast.Assign([ast.Name()], node) | ast.Expr(node) if not found:
                found = _layout(_value(node), "Python", node.lineno)
            case ast.AnnAssign(ast.Name(), _, ast.expr() as node) if not found:
                found = _layout(_value(node), "Python", node.lineno)
            case _:
                raise not_plain(ast.unparse(statement), statement.lineno)
    return found or ""


def _value(node: ast.expr) -> Any:
    """Return a literal as JSON's parser would."""
    match node:
        case ast.Constant(bytes() as data):
            return list(data)
        case ast.Constant(str() as text) if min(text, default=" ") < "\t":
            return list(map(ord, text))
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items):
            return list(map(_value, items))
        case ast.Dict(keys, items) if all(keys):
            return tuple(zip(map(_value, filter(None, keys)), map(_value, items), strict=True))
        case ast.Call(ast.Attribute(inner, "reshape"), _, []):
            return _value(inner)
        case ast.Call(name, [ast.Constant(str() as digits)], []) if _FROM_HEX.fullmatch(
            f"{ast.unparse(name)} {digits}"
        ):
            return list(bytes.fromhex(digits))
        case ast.Call(name, [inner, *rest], named) if _CONVERSION.fullmatch(ast.unparse(name)):
            are_types = all(
                _WHOLE_TYPE.fullmatch(ast.unparse(option)) for option in [*rest, *named]
            )
            if are_types and isinstance(value := _value(inner), list):
                return value
    raise not_plain(ast.unparse(node), node.lineno)


def _layout(value: Any, language: str, line: int) -> TableEntries | str:
    def entry(item: Any) -> Entry:
        """A number is decimal. A string may hold digits of any base."""
        is_text = isinstance(item, str)
        return entry_of(item if is_text else repr(item), line, None if is_text else 10)

    if isinstance(value, str):
        return value
    if value and isinstance(value, tuple):
        return by_input(
            [entry(x) for x, _ in value], [entry(y) for _, y in value], f"a {language} dictionary"
        )
    if not isinstance(value, list):
        raise not_plain(str(value), line)
    if value and all(row and isinstance(row, list) for row in value):
        return arrange([Row(tuple(map(entry, row))) for row in value])
    return TableEntries(list(map(entry, value)), (), f"a {language} list")
