"""What the DWARF of an image says that a function takes and returns."""

from __future__ import annotations

from typing import Any, NamedTuple

from sharesmith._masked_c.lift.elf import Image

_WRAPPERS = ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")
_MAX_DEPTH = 32


class Parameter(NamedTuple):
    """Of a pointer, `size` is that of its target, which `is_whole` unless it is a mere number."""

    name: str
    size: int
    is_pointer: bool = False
    is_const: bool = False
    is_whole: bool = False


class Prototype(NamedTuple):
    parameters: list[Parameter]
    returned_bytes: int


def prototype(image: Image, function: str) -> Prototype | None:
    with image.debug_information() as dwarf:
        for unit in dwarf.iter_CUs() if dwarf else ():
            for entry in unit.get_top_DIE().iter_children():
                is_c = "DW_AT_prototyped" in entry.attributes or entry.has_children
                if entry.tag == "DW_TAG_subprogram" and _name(entry) == function and is_c:
                    own = (c for c in entry.iter_children() if c.tag == "DW_TAG_formal_parameter")
                    parameters = [_parameter(child, index) for index, child in enumerate(own)]
                    return Prototype(parameters, _size(_bare_type(entry)[0]))
    return None


def _name(entry: Any) -> str:
    name = entry.attributes.get("DW_AT_name")
    return str(name.value.decode(errors="replace")) if name else ""


def _parameter(entry: Any, index: int) -> Parameter:
    name, (kind, _) = _name(entry) or f"p{index}_", _bare_type(entry)
    if kind is None or kind.tag != "DW_TAG_pointer_type":
        return Parameter(name, _size(kind) or 4)
    target, is_const = _bare_type(kind)
    if target is not None and target.tag == "DW_TAG_array_type":
        is_const |= _bare_type(target)[1]
    is_whole = target is not None and target.tag != "DW_TAG_base_type"
    return Parameter(name, _size(target), True, is_const, is_whole)


def _bare_type(entry: Any) -> tuple[Any, bool]:
    """Return the type of an entry without its names and qualifiers, and whether it is const."""
    is_const = False
    for _ in range(_MAX_DEPTH):
        if "DW_AT_type" not in entry.attributes:
            break
        entry = entry.get_DIE_from_attribute("DW_AT_type")
        is_const |= entry.tag == "DW_TAG_const_type"
        if entry.tag.removeprefix("DW_TAG_") not in _WRAPPERS:
            return entry, is_const
    return None, is_const


def _size(kind: Any) -> int:
    if kind is None:
        return 0
    if kind.tag != "DW_TAG_array_type":
        return (
            int(kind.attributes["DW_AT_byte_size"].value)
            if "DW_AT_byte_size" in kind.attributes
            else 0
        )
    size = _size(_bare_type(kind)[0])
    for child in kind.iter_children():
        bound, count = (child.attributes.get(key) for key in ("DW_AT_upper_bound", "DW_AT_count"))
        given = count or bound
        is_known = given is not None and isinstance(given.value, int)
        size *= given.value + (count is None) if is_known else 0
    return size
