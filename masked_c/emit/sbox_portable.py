"""The portable C: one small function for each front and each component of a masked circuit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from sharesmith._share_gen.circuit import MaskedCircuit, Stage
from sharesmith._share_gen.logic import Logic, Op

_EXPRESSIONS: dict[Op, str] = {
    "zero": "UINT32_C(0)",
    "one": "UINT32_C(0xffffffff)",
    "not": "(~{0})",
    "and": "({0} & {1})",
    "nand": "(~({0} & {1}))",
    "or": "({0} | {1})",
    "nor": "(~({0} | {1}))",
    "xor": "({0} ^ {1})",
    "xnor": "(~({0} ^ {1}))",
    "mux": "((~{0} & {1}) | ({0} & {2}))",
}
_MAX_INLINE_LENGTH = 36
_PREAMBLE = """\
/* Kept out of line, so that the compiler cannot merge terms of different shares. */
#if defined(__GNUC__)
#define SHARESMITH_PART static __attribute__((noinline))
#else
#define SHARESMITH_PART static
#endif
"""


def portable_body(circuit: MaskedCircuit, top: str, prototype: str) -> str:
    """Return the definition of the function and of its parts."""
    parts: list[str] = []
    arrays: list[str] = []
    calls: list[str] = []
    state = [f"x[{share}]" for share in range(circuit.shares)]
    for number, stage in enumerate(circuit.stages):
        last = number == circuit.latency
        calls.append(f"/* Stage {number} */")
        for share, front in enumerate(stage.fronts):
            # A single stage reads a copy of x, because it writes y, which may be x.
            if front.outputs and (front != Logic.identity(front.inputs) or not circuit.latency):
                name, array = f"{top}_stage{number}_front{share}", f"s{number}_x{share}"
                inputs = [(f"x{share}", bit) for bit in range(front.inputs)]
                part, read = _function(name, front, inputs, "t")
                parts.append(part)
                arrays.append(f"{array}[{len(front.outputs)}]")
                calls.append(f"{name}({', '.join([array, *(state[share] for _ in read)])});")
                state[share] = array
        arguments = {"rnd": "rnd", **{f"x{share}": array for share, array in enumerate(state)}}
        state = [f"y[{i}]" if last else f"s{number}_y{i}" for i in range(circuit.shares)]
        for share, component in enumerate(stage.components):
            name = f"{top}_stage{number}_share{share}"
            inputs = _component_inputs(stage, share, circuit.first_random_bit(number))
            part, read = _function(name, component.logic, inputs, f"y{share}")
            parts.append(part)
            calls.append(f"{name}({', '.join([state[share], *(arguments[a] for a in read)])});")
        if not last:
            arrays += [f"{array}[{stage.bits_out}]" for array in state]
    declarations = [f"uint32_t {array};" for array in arrays]
    unused = [f"(void){name};" for name in ("x", "rnd") if not _mentions(calls, name)]
    main = _block(prototype, [*declarations, *unused, *calls])
    return "\n".join([_PREAMBLE, *parts, main, "#undef SHARESMITH_PART\n"])


def _component_inputs(stage: Stage, share: int, first_random: int) -> list[tuple[str, int]]:
    component = stage.components[share]
    return [(f"x{read.share}", read.bit) for read in component.reads] + [
        ("rnd", first_random + index) for index in component.fresh
    ]


def _mentions(calls: Sequence[str], argument: str) -> bool:
    return any(
        f", {argument}[" in call or f", {argument}," in call or f", {argument})" in call
        for call in calls
    )


def _function(
    name: str, logic: Logic, inputs: Sequence[tuple[str, int]], result: str
) -> tuple[str, list[str]]:
    """Return a function that computes some logic, and the arrays that it takes."""
    uses = Counter(logic.outputs)
    for signal, gate in reversed(list(enumerate(logic.gates, logic.inputs))):
        if uses[signal]:
            uses.update(gate.operands)
    texts = [f"{array}[{index}]" for array, index in inputs]
    lines: list[str] = []
    for signal, (op, operands) in enumerate(logic.gates, logic.inputs):
        text = _EXPRESSIONS[op].format(*(texts[i] for i in operands)) if uses[signal] else ""
        if uses[signal] > 1 or len(text) > _MAX_INLINE_LENGTH:
            lines.append(f"const uint32_t v{len(lines)} = {_bare(text)};")
            text = f"v{len(lines) - 1}"
        texts.append(text)
    lines += [f"{result}[{bit}] = {_bare(texts[i])};" for bit, i in enumerate(logic.outputs)]
    read = sorted({array for signal, (array, _) in enumerate(inputs) if uses[signal]})
    parameters = ", ".join([f"uint32_t *{result}", *(f"const uint32_t *{a}" for a in read)])
    return _block(f"SHARESMITH_PART void {name}(\n    {parameters})", lines), read


def _bare(expression: str) -> str:
    return expression[1:-1] if expression.startswith("(") else expression


def _block(head: str, lines: Sequence[str]) -> str:
    return "\n".join([head, "{", *(f"    {line}" for line in lines), "}\n"])
