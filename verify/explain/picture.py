"""Pictures of the cone of a counterexample: as SVG, and as a tree of text for a terminal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from html import escape

from sharesmith._verify.exact.circuit import Circuit, Node
from sharesmith._verify.exact.cone import cone, feeders
from sharesmith._verify.interop.basic_gates import GATE_NAMES
from sharesmith._verify.sequential.unroll import UNNAMED

_MAX_BOXES = 60
_MAX_LINES = 24
_NAME_CHARACTERS = 34
_CHARACTER, _BOX_HEIGHT, _ROW, _GAP, _MARGIN, _CAPTION = 7.3, 36, 48, 44, 12, 40
_OPERATORS = {shape: name.upper() for shape, name in GATE_NAMES.items()} | {(3, 0b11001010): "MUX"}
_FILLS = {"probe": "#ffd7d2", "leaking": "#ffe9b0", "stable": "#dde9f7", "gate": "#ffffff"}


def cone_text(circuit: Circuit, roots: Sequence[int], leaking: Collection[int]) -> str:
    """Draw each root above what feeds it, and mark the leaking signals."""
    shown = _shown(circuit, roots, leaking, _MAX_LINES // 2)
    drawn: set[int] = set()

    def lines() -> Iterator[str]:
        pending = [(root, "", "") for root in reversed(roots)]
        while pending:
            wire, branch, indent = pending.pop()
            node = circuit.nodes[wire]
            mark = "  <- leaks" if wire in leaking else ""
            yield f"{branch}{_short_name(node)} ({_kind(node)}){mark}"
            operands = [] if wire in drawn else [n for n in feeders(node) if n in shown]
            drawn.add(wire)
            for position, operand in enumerate(reversed(operands)):
                arm, stem = ("|- ", "|  ") if position else ("`- ", "   ")
                pending.append((operand, indent + arm, indent + stem))

    text = [line for line, _ in zip(lines(), range(_MAX_LINES + 1), strict=False)]
    is_partial = len(text) > _MAX_LINES or len(shown) < len(cone(circuit, roots))
    note = ["(part of the cone; --picture FILE.svg draws more)"] if is_partial else []
    return "\n".join(text[:_MAX_LINES] + note)


def cone_svg(circuit: Circuit, roots: Sequence[int], leaking: Collection[int]) -> str:
    """Draw the cones from left to right, with the probed wires last."""
    shown = _shown(circuit, roots, leaking, _MAX_BOXES)
    columns = _columns(circuit, shown)
    boxes: dict[int, tuple[float, float, float]] = {}
    left = float(_MARGIN)
    for column in columns:
        nodes = [circuit.nodes[wire] for wire in column]
        width = 16 + _CHARACTER * max(max(len(_short_name(n)), len(_kind(n))) for n in nodes)
        # A gate sits level with its operands where it can, which keeps the lines short.
        wanted = {wire: _level(circuit.nodes[wire], boxes) for wire in column}
        top = float(_CAPTION + _MARGIN - _ROW)
        for wire in sorted(column, key=lambda wire: (wanted[wire], wire)):
            top = max(top + _ROW, wanted[wire] + _ROW / 2)
            boxes[wire] = left, top, width
        left += width + _GAP

    hidden = len(cone(circuit, roots)) - len(shown)
    caption = "Red: probed. Yellow: the signals that leak together. Blue: other stable signals."
    more = f"{hidden} more wires of the cone are left out." if hidden else ""
    width = max(left - _GAP + _MARGIN, 2 * _MARGIN + _CHARACTER * len(caption))
    height = max(top for _, top, _ in boxes.values()) + _BOX_HEIGHT + _MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height:.0f}" '
        f'width="{width:.0f}" height="{height:.0f}" font-family="monospace" font-size="12">',
        "<title>The cone of the counterexample</title>",
        '<rect width="100%" height="100%" fill="#ffffff"/>',
        f'<text x="{_MARGIN}" y="20">{caption}</text><text x="{_MARGIN}" y="36">{more}</text>',
    ]
    for wire in shown:
        parts += [_line(boxes[n], boxes[wire]) for n in feeders(circuit.nodes[wire]) if n in shown]
    for wire in shown:
        node = circuit.nodes[wire]
        part = "gate" if node.kind == "gate" else "stable"
        part = "probe" if wire in roots else "leaking" if wire in leaking else part
        parts.append(_box(node, boxes[wire], _FILLS[part]))
    return "\n".join([*parts, "</svg>\n"])


def _shown(
    circuit: Circuit, roots: Sequence[int], leaking: Collection[int], limit: int
) -> set[int]:
    """Choose the whole cone if it is small, and else the shortest paths from what leaks."""
    towards = cone(circuit, roots)
    if len(towards) <= limit:
        return set(towards)
    shown = set(roots)
    ends = [wire for wire in leaking if wire in towards and wire not in shown]
    for end in ends or list(towards)[:limit]:
        wire: int | None = end
        while wire is not None and wire not in shown:
            shown.add(wire)
            wire = towards[wire]
        if len(shown) > 2 * limit:
            break
    return shown


def _columns(circuit: Circuit, shown: Collection[int]) -> list[list[int]]:
    depth: dict[int, int] = {}
    columns = defaultdict(list)
    for wire in sorted(shown):
        operands = (depth[n] for n in feeders(circuit.nodes[wire]) if n in depth)
        depth[wire] = 1 + max(operands, default=-1)
        columns[depth[wire]].append(wire)
    return [columns[index] for index in range(len(columns))]


def _level(node: Node, boxes: dict[int, tuple[float, float, float]]) -> float:
    tops = [boxes[wire][1] for wire in feeders(node) if wire in boxes]
    return sum(tops) / len(tops) - _ROW / 2 if tops else 0.0


def _line(source: tuple[float, float, float], target: tuple[float, float, float]) -> str:
    x1, y1 = source[0] + source[2], source[1] + _BOX_HEIGHT / 2
    x2, y2 = target[0], target[1] + _BOX_HEIGHT / 2
    bend = x2 - _GAP / 2
    return (
        f'<path d="M{x1:.0f} {y1:.0f} H{x2 - _GAP:.0f} C{bend:.0f} {y1:.0f} {bend:.0f} {y2:.0f} '
        f'{x2:.0f} {y2:.0f}" fill="none" stroke="#667"/>'
    )


def _box(node: Node, place: tuple[float, float, float], fill: str) -> str:
    x, y, width = place
    corner = 10 if node.kind == "gate" else 0
    return (
        f"<g><title>{_escaped(node.name)} {_escaped(node.source)}</title>"
        f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{_BOX_HEIGHT}" rx="{corner}" '
        f'fill="{fill}" stroke="#334"/>'
        f'<text x="{x + 8:.0f}" y="{y + 15:.0f}">{_escaped(_short_name(node))}</text>'
        f'<text x="{x + 8:.0f}" y="{y + 29:.0f}" fill="#556">{_kind(node)}</text></g>'
    )


def _escaped(text: str) -> str:
    return escape("".join(filter(str.isprintable, text)))


def _short_name(node: Node) -> str:
    name = node.name
    if name.startswith(UNNAMED):
        name = name.removeprefix(UNNAMED).partition(" before ")[0]
    return name if len(name) <= _NAME_CHARACTERS else "..." + name[3 - _NAME_CHARACTERS :]


def _kind(node: Node) -> str:
    if node.kind == "share":
        return f"share {node.share}" if node.share >= 0 else "share"
    if node.kind != "gate":
        return node.kind
    if not node.operands:
        return f"constant {node.truth}"
    return _OPERATORS.get((len(node.operands), node.truth), f"{len(node.operands)}-input gate")
