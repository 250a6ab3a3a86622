"""Generated cores with a fault put in: by another description, or by wires around a signal."""

import re
from dataclasses import replace
from pathlib import Path

import sharesmith
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._share_gen.cipher.design import open_design
from support.descriptions.small_aead import small_aead


def small_core(folder, **options):
    Path(folder).mkdir(exist_ok=True)
    made = sharesmith.gen(small_aead(folder), shares=3, output=folder / "core", **options)
    return open_design(made)


def seen_as(name, width, value, extra=""):
    """The core reads `value` in place of a port or a wire, which `value` and `extra` can read."""

    def edit(body):
        body, count = re.subn(rf"(?<![.\w]){name}\b(?! <=)", f"{name}_seen", body)
        assert count, name
        body = body.replace(f"reg {name}_seen;", f"reg {name};")
        return f"wire [{width - 1}:0] {name}_seen;\n{body}{extra}\nassign {name}_seen = {value};\n"

    return edit


def shown_as(name, width, value, extra=""):
    """An output port shows `value`, and what the core gave it is `NAME_own`."""

    def edit(body):
        body, count = re.subn(rf"(?<![.\w]){name}\b", f"{name}_own", body)
        assert count, name
        return f"wire [{width - 1}:0] {name}_own;\n{body}{extra}\nassign {name} = {value};\n"

    return edit


def replaced(pattern, replacement):
    def edit(body):
        body, count = re.subn(pattern, replacement, body)
        assert count, pattern
        return body

    return edit


def added(lines):
    return lambda body: f"{body}{lines}\n"


def edited_text(design, *edits):
    """Each edit changes the body of the top module."""
    text = design.verilog[0].read_text()
    start = text.index(");\n", text.index(f"module {design.top} (")) + 3
    end = text.index("endmodule", start)
    body = text[start:end]
    for edit in edits:
        body = edit(body)
    return text[:start] + body + text[end:]


def edited(design, folder, *edits):
    """Return the design and its netlist. It is not mapped, which takes far longer."""
    path = folder / "edited.v"
    path.write_text(edited_text(design, *edits))
    return replace(design, verilog=(path,)), elaborate([path], design.top)
