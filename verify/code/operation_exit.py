"""What an operation leaves for the next one, whose proof takes it for granted."""

from __future__ import annotations

from sharesmith import _native
from sharesmith._masked_c.lift.lift_operation import OperationRun
from sharesmith._masked_c.lift.words import Op, Taint
from sharesmith._share_gen.gf2 import rank

MAX_KEY_OPERATIONS = 100_000

_Bit = int | None
"""A sum of variables, a bit for each, with bit 0 for the constant 1. None if it is not affine."""


def unsafe_exit(run: OperationRun) -> str:
    """Say why a further call might leak, or return nothing."""
    if run.kept:
        return (
            f"it leaves a share or a mask in the variable at {run.kept[0]:#x}, which the next call "
            "would find there; clear it before the return"
        )
    is_untouched = run.operation.failing_draw is not None and not run.trace.interrupts.uses_key
    if not is_untouched and not _refreshes_key(run):
        return (
            "the key is not shown to be left in a fresh uniform sharing, which the next call "
            "needs; add a new random word to each share but one, and all of them to that one"
        )
    return ""


def _refreshes_key(run: OperationRun) -> bool:
    """Whether all shares but one are jointly uniform over this call's random words alone."""
    operation = run.operation
    shares = [run.outputs[f"key{share}"] for share in range(1, operation.key_shares)]
    cone = _native.word_cone(run.trace.words, [word for share in shares for word in share])
    if len(cone) > MAX_KEY_OPERATIONS:
        return False
    words: dict[int, list[_Bit]] = {}
    variables, fresh = 1, 0
    for word, (op, first, second) in zip(
        cone.tolist(), run.trace.words[cone].tolist(), strict=True
    ):
        if op == Op.CONSTANT:
            words[word] = [first >> bit & 1 for bit in range(32)]
        elif op > Op.INPUT:
            words[word] = _apply(op, words[first], words[second])
        else:
            words[word] = [1 << variables + bit for bit in range(32)]
            if run.trace.taints[word] == Taint.RANDOM:
                fresh |= (1 << 32) - 1 << variables
            variables += 32
    width = 8 * operation.key_bytes
    bits = [[bit for word in share for bit in words[word]][:width] for share in shares]
    rows = [(bit or 0) & fresh for share in bits for bit in share]
    return rank(rows) == len(rows)


def _apply(op: int, first: list[_Bit], second: list[_Bit]) -> list[_Bit]:
    if op >= Op.SHL:
        amount = min(32, sum(1 << place for place, bit in enumerate(second) if bit))
        fill = [first[31] if op == Op.SAR else 0] * amount
        return (fill + first)[:32] if op == Op.SHL else first[amount:] + fill
    pairs = zip(first, second, strict=True)
    match op:
        case Op.XOR:
            return [_xor(a, b) for a, b in pairs]
        case Op.AND:
            return [_and(a, b) for a, b in pairs]
        case Op.BIC:
            return [_and(a, _xor(b, 1)) for a, b in pairs]
        case Op.OR:
            return [_xor(_and(_xor(a, 1), _xor(b, 1)), 1) for a, b in pairs]
    return [None] * 32


def _xor(first: _Bit, second: _Bit) -> _Bit:
    return None if first is None or second is None else first ^ second


def _and(first: _Bit, second: _Bit) -> _Bit:
    if 0 in (first, second):
        return 0
    return second if first == 1 else first if second == 1 else None
