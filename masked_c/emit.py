"""A masked circuit as C: a header, portable code, and pinned Cortex-M code."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from sharesmith._masked_c.allocate import Assembly, assemble
from sharesmith._masked_c.graph import Graph, build_graph, with_orn
from sharesmith._masked_c.hazards import Hazards
from sharesmith._masked_c.portable import portable_body
from sharesmith._masked_c.thumb import THUMB1, THUMB2
from sharesmith._share_gen.circuit import MaskedCircuit
from sharesmith._share_gen.design import Design
from sharesmith._share_gen.sbox import SBox

_WIDTH = 100
_PORTABLE_CLAIM = (
    "This is the portable C99. Each value that it writes down misses a share, but the compiler "
    "chooses the registers and the order, so it makes NO claim about transitions in registers, "
    "latches or memory, and it leaves shares on the stack. On a Cortex-M build {top}_cortex_m.c "
    "instead."
)
_PINNED_CLAIM = (
    "This is the Cortex-M code, for GCC. It pins every instruction and register at any "
    "-O level. It is built to be first-order secure when a probe sees the old and the new word "
    "of a register, an ALU operand or result latch, the memory bus or a memory cell; "
    "'sharesmith verify' decides that on the compiled code. NOT claimed: higher orders, glitches, "
    "faults, interrupts during the call (they stack registers), or any real chip, which only a "
    "measurement can judge.",
    "On entry, no register may hold a share, and y must be x or hold nothing that depends on the "
    "masks of x. On return, no share is left in a register, a latch or the stack.",
)
_IN_PLACE = "y may be x itself"
_UNPROTECTED = "UNPROTECTED: one share is the value itself. Use it only for comparison."
_PINNED_BODY = """\
#define ASM(code) __asm__(".syntax unified; " code);
#define UNUSED __attribute__((unused))

__attribute__((naked, noinline))
{prototype}
{{
#if defined(__thumb2__) /* Cortex-M3, M4 and later */
{thumb2}
#elif defined(__thumb__) /* Cortex-M0 and M0+ */
{thumb1}
#else
#error "This file is for Cortex-M: build it with -mthumb, or build {top}.c instead."
#endif
}}

#undef ASM
#undef UNUSED
"""


@dataclass(frozen=True)
class CSources:
    """The text of TOP.h, TOP.c and TOP_cortex_m.c. Each C file compiles without the header."""

    header: str
    portable: str
    cortex_m: str


def emit_c(circuit: MaskedCircuit, sbox: SBox, top: str) -> CSources:
    """Write a circuit as the function `top`, which runs 32 S-boxes, bitsliced."""
    prototype = _prototype(circuit, top)
    declaration = f"#include <stdint.h>\n\n{prototype};\n"
    contract = _contract(circuit, sbox, top)
    masked = circuit.shares > 1

    graph = build_graph(circuit)
    wide_graph, hazards = with_orn(graph), Hazards(graph)
    thumb2, thumb1 = assemble(wide_graph, hazards, THUMB2), assemble(graph, hazards, THUMB1)
    cost = (
        f"Cortex-M3 and M4: {thumb2.instructions} instructions, {thumb2.stack_bytes} bytes of "
        f"stack. Cortex-M0: {thumb1.instructions} instructions, {thumb1.stack_bytes} bytes of "
        "stack. There is no branch. A comment sK_yI_B marks bit B of share I after stage K. r0 "
        "never holds a share: an instruction that moves r0, or the word at sp, only clears."
    )
    pinned = _PINNED_BODY.format(
        top=top,
        prototype=_prototype(circuit, top, " UNUSED"),
        thumb2="\n".join(_listing(wide_graph, thumb2)),
        thumb1="\n".join(_listing(graph, thumb1)),
    )
    portable_claim = [_PORTABLE_CLAIM.format(top=top)] if masked else []
    choice = f"Build either {top}.c or {top}_cortex_m.c. Each opens with what it claims."
    return CSources(
        header=block_comment(*contract, choice) + _guarded(top, prototype),
        portable=block_comment(*contract, *portable_claim)
        + f"{declaration}\n{portable_body(circuit, top, prototype)}",
        cortex_m=block_comment(*contract, *(_PINNED_CLAIM if masked else ()), cost)
        + f"{declaration}\n{pinned}",
    )


def claims_in_place(design: Design) -> bool:
    """Whether a design's Cortex-M code carries our promise that y may be x."""
    texts = (path.read_text(errors="replace") for path in design.c_cortex_m or design.c)
    return any(_IN_PLACE in " ".join(text.replace("\n *", " ").split()) for text in texts)


def _prototype(circuit: MaskedCircuit, top: str, mark: str = "") -> str:
    shares = circuit.shares
    return (
        f"void {top}(uint32_t y[{shares}][{circuit.bits_out}]{mark}, "
        f"const uint32_t x[{shares}][{circuit.bits_in}]{mark},\n"
        f"{' ' * (len(top) + 6)}const uint32_t *rnd{mark})"
    )


def _contract(circuit: MaskedCircuit, sbox: SBox, top: str) -> list[str]:
    name = re.sub(r"[^A-Za-z0-9_ .+-]", "_", sbox.name)
    randomness = (
        f"rnd points to {circuit.random_bits} words, every bit uniform and fresh for each call."
        if circuit.random_bits
        else "rnd is not read, and may be NULL."
    )
    return [
        f"{top}: the S-box {name}, {circuit.bits_in} to {circuit.bits_out} bits. "
        "Generated by sharesmith; do not edit.",
        f"Shares: {circuit.shares}. Stages: {len(circuit.stages)}. Random words: "
        f"{circuit.random_bits}. Timing: constant, with no table and no allocation.",
        "One call runs 32 S-boxes: bit k of x[i][b] is bit b of share i of S-box k, and likewise "
        f"for y. {randomness} {_IN_PLACE}, but must not overlap it otherwise, nor rnd.",
        "The shares of x must be uniform, with independent masks for each S-box."
        if circuit.shares > 1
        else _UNPROTECTED,
    ]


def block_comment(*paragraphs: str) -> str:
    filled = (
        textwrap.fill(text, _WIDTH, initial_indent=" * ", subsequent_indent=" * ")
        for text in paragraphs
    )
    return "/*\n" + "\n *\n".join(filled) + "\n */\n"


def _guarded(top: str, prototype: str) -> str:
    guard = f"SHARESMITH_{top}_H"
    return (
        f"#ifndef {guard}\n#define {guard}\n\n#include <stdint.h>\n\n"
        f'#ifdef __cplusplus\nextern "C" {{\n#endif\n\n{prototype};\n\n'
        "#ifdef __cplusplus\n}\n#endif\n\n#endif\n"
    )


def _listing(graph: Graph, assembly: Assembly) -> Iterator[str]:
    """Yield the source lines of a function. A line ends where a stage's output is complete."""
    names = {
        word: (stage, share, f"s{stage}_y{share}_{bit}")
        for stage, layer in reversed(list(enumerate(graph.layers[1:])))
        for share, words in enumerate(layer)
        for bit, word in enumerate(words)
    }
    yield from asm_statements(assembly.entry, "")
    part, code = None, list[str]()
    for step, instructions in assembly.body:
        code += instructions
        if step.output is not None:
            share, bit = divmod(step.output, len(graph.layers[-1][0]))
            name = f"y[{share}][{bit}]"
        elif step.value in names:
            stage, share, name = names[step.value]
            if part != (stage, share):
                part = (stage, share)
                yield f"    /* Stage {stage}, share {share} */"
            if stage == len(graph.layers) - 2:
                continue
        else:
            continue
        yield from asm_statements(code, name)
        code = []
    yield from asm_statements(code, "")
    yield "    /* Exit */"
    yield from asm_statements(assembly.leave, "")


def asm_statements(instructions: list[str], name: str) -> Iterator[str]:
    lines: list[str] = []
    for instruction in instructions:
        if lines and len(lines[-1]) + len(instruction) < _WIDTH - 28:
            lines[-1] += f"; {instruction}"
        else:
            lines.append(instruction)
    for number, line in enumerate(lines, 1):
        yield f'    ASM("{line}")' + (f" /* {name} */" if name and number == len(lines) else "")
