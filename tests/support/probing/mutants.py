"""Random one-place edits of generated Verilog and C, by what they are meant to break."""

import json
import re
import shutil

from sharesmith._share_gen.cipher.design import open_design

_TAG_WORDS = r"tag|agree|verdict|accepted|reveal|held_"


def _another_number(match, rng):
    return str(int(match[0]) ^ 1 << rng.randrange(2))


def _another_operator(match, rng):
    return rng.choice([operator for operator in "^&|" if operator != match[0]])


def _another_share(match, rng):
    return str((int(match[0]) + rng.choice([1, 2])) % 3)


def _one_bit_less(match, rng):
    return f"({match[0]} & ~(1 << {rng.randrange(16)}))"


_LOGIC = [(r"(?<= )[&|^](?= )", _another_operator), (r"(?<=[\w)] [&|^=] )~", "")]
_VERILOG_FUNCTION = [
    *_LOGIC,
    (r"(?<=\{)~", ""),
    (r"(?<='[dh])\d+\b|(?<=\w\[)\d+(?=\])", _another_number),
]
_C_FUNCTION = [
    *_LOGIC,
    (r"(?<=[,+<] )\d+\b|(?<=\w\[)\d+(?=\])|(?<=#)\d+\b", _another_number),
    (r"\beor(?=s? r)", "orr"),
]
EDITS = {
    "verilog": {
        "function": _VERILOG_FUNCTION,
        "masks": [
            (r"\b(seed|rnd)\[[\d:]+\]", "0"),
            (r"(?<=\()zero\w+(?=\))", "0"),
            (r"(?<=_s)[012](?=[\[);])|(?<=\(x)[012](?=\[)", _another_share),
            (r"(?<=rnd\[)\d+", _another_number),
        ],
        "clears": [(r"\{\d+\{[^{}]+\}\}\s+& ", ""), (r" \| (erase|op_ready)| & ~rst|~rst & ", "")],
        "tag": [*_VERILOG_FUNCTION, (r"(?<=& )tag\b", _one_bit_less)],
    },
    "c_cortex_m": {
        "function": _C_FUNCTION,
        "masks": [
            (r"TRY\((refresh|draw)\(.*\);", ";"),
            (r"(?<=ldr r\d, \[r[12], #)[1-9]\d*", "0"),
        ],
        "clears": [
            (r"eor \w+, r0, r0|str r0, \[.*?\]|ldr \w+, \[sp\]|cmp r0, r0(, lsl #1)?", "nop"),
            (r"movs? \w+, #0(x0)?\b|cpsid i", "nop"),
            (r"(?<=  )wipe\w*\(.*\);", ";"),
        ],
        "tag": [*_C_FUNCTION, (r"&=", "|=")],
    },
    "c": {"function": _C_FUNCTION, "tag": [*_C_FUNCTION, (r"&=", "|=")]},
}
"""For each list of sources in design.json and each aim, patterns and what replaces them."""
_NOT_BUILT = re.compile(r"//.*|/\*(?s:.*?)\*/|#else /\* Cortex-M0(?s:.*?)\nEND\(|(?m:^#.*)")


def mutant(design, sources, aim, rng, folder):
    """Copy a design with one edit, and without its other back end. Also say what was edited."""
    path = shutil.copytree(design.directory, folder) / getattr(design, sources)[0].name
    text = path.read_text()
    built = _NOT_BUILT.sub(lambda match: re.sub(".", " ", match[0]), text)
    if aim == "tag":
        built = _only_tag_comparison(built)
    places = [(list(re.finditer(old, built)), new) for old, new in EDITS[sources][aim]]
    matches, new = rng.choice([place for place in places if place[0]])
    match = rng.choice(matches)
    new = new(match, rng) if callable(new) else new
    path.write_text(text[: match.start()] + new + text[match.end() :])
    keep_only(folder, sources)
    line = text.count("\n", 0, match.start())
    edit = f"{path.name}:{line + 1}: {match[0]!r} to {new!r} in {text.splitlines()[line].strip()}"
    return open_design(folder), edit


def keep_only(folder, sources):
    manifest = json.loads((folder / "design.json").read_text())
    manifest |= {"c": [], "c_cortex_m": []} if sources == "verilog" else {"verilog": []}
    (folder / "design.json").write_text(json.dumps(manifest))


def _only_tag_comparison(text):
    """Blank all but the lines that name the tag, and those that lead up to the C's verdict."""
    lines = text.split("\n")
    reveal = max((k for k, line in enumerate(lines) if re.search(r"reveal\(w", line)), default=0)
    return "\n".join(
        line if re.search(_TAG_WORDS, line) or reveal - 20 < k <= reveal else " " * len(line)
        for k, line in enumerate(lines)
    )
