"""Small functions of our own, each with the set-up file that describes its call."""

import sharesmith
from support.code.cortex import compile_assembly

# r3 holds no share, and afterwards no latch does.
CLEAR = "movs r3, #0; push {r3}; pop {r3}; lsls r3, #1; mla r3, r3, r3, r3"

PAIR = """
function = "f"
arguments = ["y", "x", "r"]
[buffers]
y = 8
x = 8
r = 8
[secrets]
x = { bytes = 4, shares = ["x", "x+4"] }
[random]
r = { bytes = 8, at = "r" }
[outputs]
y = { bytes = 4, shares = ["y", "y+4"] }
"""
REFRESH = [
    "ldr r4, [r1]", "ldr r6, [r2]", "eor r7, r4, r6", "str r7, [r0]",
    "ldr r5, [r1, #4]", "eor r8, r5, r6", "str r8, [r0, #4]",
]  # fmt: skip


def edited(text, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def build(folder, lines, setup, rest="", clears=True):
    """Line k of `lines` is line k + 2 of f.s. With `clears`, no latch joins two of them."""
    body = [f"{line}; {CLEAR}" if clears else line for line in lines]
    elf = compile_assembly([*body, "bx lr", ".ltorg", rest], folder)
    (folder / "f.toml").write_text(setup)
    return elf, folder / "f.toml"


def verify(folder, lines, setup=PAIR, rest="", clears=True, **options):
    elf, file = build(folder, lines, setup, rest, clears)
    return sharesmith.verify(elf, setup=file, **options)


def variable(name, *words, section=".data"):
    head = f"{section}; .balign 4; .global {name}; .type {name}, %object"
    return f"{head}; {name}: .word {', '.join(map(str, words))}; .size {name}, {4 * len(words)}\n"


def function(name, body):
    return f".text; .type {name}, %function; {name}: {body}; bx lr; .ltorg\n"
