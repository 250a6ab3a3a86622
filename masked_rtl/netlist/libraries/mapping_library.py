"""The one Liberty file that Yosys maps to, made from however many were given."""

from __future__ import annotations

import re

from sharesmith._masked_rtl.netlist.libraries import liberty
from sharesmith._masked_rtl.netlist.libraries.cell import LibraryCell
from sharesmith._masked_rtl.netlist.libraries.liberty import Group

_TEMPLATE_USE = re.compile(r'(\(\s*"?)([^\s"(),]+)(?="?\s*\)\s*\{)')
_CELL_OR_PIN = ("cell", "pin", "pg_pin")


def mapping_library(files: liberty.Liberty) -> str:
    """Return one library with the cells that compute something that can be modelled.

    Yosys 0.23 maps flip-flops from one file alone, and can stumble over a cell that it never uses.
    """
    found = liberty.definitions(files).values()
    libraries = {id(cell.library): cell.library for cell in found}
    cells = [cell for cell in found if _is_mappable(liberty.describe_cell(cell.group))]
    first = (cells or list(found))[0].library
    parts, position = [], first.start
    for group in first.find("cell"):
        parts.append(first.text[position : group.start].rstrip(" \t").rstrip(";"))
        position = group.end
    parts.append(first.text[position : first.end - 1])
    for index, library in enumerate(libraries.values()):
        groups = [cell.group for cell in cells if cell.library is library]
        if library is first:
            parts += map(_source, groups)
        else:
            parts += _with_own_templates(library, groups, f"_of_file{index}")
    return "\n".join([*parts, "}\n"])


def _is_mappable(cell: LibraryCell) -> bool:
    return bool(cell.outputs) and not (cell.storage and cell.storage.is_latch)


def _source(group: Group) -> str:
    return group.text[group.start : group.end]


def _with_own_templates(library: Group, cells: list[Group], suffix: str) -> list[str]:
    """Two files may give one name to tables of different shapes."""
    templates = [group for group in library.groups if group.kind.endswith("_template")]
    names = {name for template in templates for name in template.names}

    def renamed(match: re.Match[str]) -> str:
        before = match.string[max(match.start() - 40, 0) : match.start()].rstrip()
        return match[0] + suffix * (match[2] in names and not before.endswith(_CELL_OR_PIN))

    return [_TEMPLATE_USE.sub(renamed, _source(group)) for group in (*templates, *cells)]
