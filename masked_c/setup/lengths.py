"""The lengths and buffers for which a cipher's compiled code is proved."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby, product
from typing import NamedTuple

from sharesmith._share_gen.cipher.language.declaration import Cipher


class CallShape(NamedTuple):
    """Bytes of associated data and of message. `offset` is the buffers' distance from alignment."""

    ad: int
    message: int
    in_place: bool = False
    offset: int = 0

    def __str__(self) -> str:
        parts = [f"{self.ad} bytes of associated data"] * bool(self.ad)
        parts += [f"{self.message} bytes of input", *["in place"] * self.in_place]
        return ", ".join([*parts, *[f"{self.offset} bytes off alignment"] * bool(self.offset)])


def first_shapes(cipher: Cipher) -> list[CallShape]:
    """Empty, short, whole and several blocks; apart and in place; aligned and not."""
    block = cipher.block_bytes
    if cipher.family in ("block", "permutation"):
        same_size = cipher.output_bytes == block
        return [CallShape(0, block), CallShape(0, block, same_size), CallShape(0, block, False, 1)]
    long = 3 * block - 1
    if cipher.family == "hash":
        sizes = (0, 1, block, long)
        return _allowed(
            cipher, [*(CallShape(0, size) for size in sizes), CallShape(0, long, False, 1)]
        )
    apart = [(0, 0), (1, 0), (0, 1), (block, block), (long, long)]
    in_place = [CallShape(0, 2 * block, True), CallShape(1, long, True, 1)]
    return _allowed(cipher, [*(CallShape(*sizes) for sizes in apart), *in_place])


def one_block(cipher: Cipher) -> CallShape:
    size = allowed_bytes(cipher, cipher.block_bytes)
    return CallShape(size * (cipher.family == "aead"), size)


def allowed_bytes(cipher: Cipher, size: int) -> int:
    """Cut a length down to the mode's own limit."""
    return min(size, cipher.max_bytes or size)


def _allowed(cipher: Cipher, shapes: Iterable[CallShape]) -> list[CallShape]:
    cut = partial(allowed_bytes, cipher)
    return list(dict.fromkeys(c._replace(ad=cut(c.ad), message=cut(c.message)) for c in shapes))


def further_shapes(cipher: Cipher) -> list[CallShape]:
    """Every size of a last block, alone and after a whole one, and then some longer inputs."""
    if cipher.family in ("block", "permutation"):
        places = dict.fromkeys([False, cipher.output_bytes == cipher.block_bytes])
        shapes = (
            CallShape(0, cipher.block_bytes, *buffers) for buffers in product(places, range(4))
        )
        return [shape for shape in shapes if shape not in first_shapes(cipher)]
    block, has_ad = cipher.block_bytes, cipher.family == "aead"
    sizes = [*range(2 * block + 1), 4 * block, 8 * block + 1]
    first = first_shapes(cipher)
    equal = _allowed(cipher, (CallShape(size * has_ad, size) for size in sizes))
    return [shape for shape in equal if shape not in first]


def describe_shapes(cipher: Cipher, shapes: Sequence[CallShape]) -> str:
    """List exactly what was proved."""
    if cipher.family in ("block", "permutation") and set(further_shapes(cipher)) <= set(shapes):
        return "at every alignment" + ", apart and in place" * any(s.in_place for s in shapes)
    parts = []
    ordered = sorted(set(shapes), key=lambda shape: (shape.offset, shape.in_place, shape))
    for (offset, in_place), found in groupby(ordered, lambda shape: (shape.offset, shape.in_place)):
        group = list(found)
        if cipher.family == "aead":
            equal = _spans(shape.ad for shape in group if shape.ad == shape.message)
            pairs = [f"{shape.ad}+{shape.message}" for shape in group if shape.ad != shape.message]
            sizes = ", ".join([*pairs, *[f"n+n for n = {equal}"] * bool(equal)])
        else:
            sizes = _spans(shape.message for shape in group)
        buffers = ["in place"] * in_place + [f"{offset} off alignment"] * bool(offset)
        parts.append(f"{' and '.join(buffers)}: {sizes}" if buffers else sizes)
    unit = "associated data + message" if cipher.family == "aead" else "input"
    return f"for no lengths but these, in bytes of {unit}: {'; '.join(parts)}"


def _spans(numbers: Iterable[int]) -> str:
    spans = []
    for _, found in groupby(enumerate(numbers), lambda item: item[1] - item[0]):
        run = [str(number) for _, number in found]
        spans += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return ", ".join(spans)
