import subprocess
import sys

import pytest

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.masking import mask
from sharesmith._share_gen.cipher.model import Model, Request
from sharesmith._share_gen.cipher.recording.record import trace
from sharesmith.cipher import (
    aead,
    block_cipher,
    columns,
    concat,
    constant,
    doubled,
    hash_function,
    lookup,
    otherwise,
    permutation,
    repeat_while,
    rounds,
    state,
    substitute,
    swap,
    times,
    when,
    xor_all,
)


def around(body):
    """A permutation that loads x, runs the body on it, and sends what that returns, or else x."""

    def permute(op):
        x = state("x", 16)
        x.set(op.block)
        result = body(x)
        op.send(x if result is None else result.widened(16))

    return permutation("test", permute, block_bytes=2)


def field_product(a, b, polynomial, width):
    result = 0
    for place in reversed(range(width)):
        result = result << 1 ^ a * (b >> place & 1)
        result ^= (result >> width) * (polynomial | 1 << width)
    return result


def count_to_five(x):
    counter = state("counter", 3)
    counter.set(0)
    for _ in repeat_while(lambda: ~counter.equals(5)):
        counter.set(counter + 1)
        x.set(x.rol(1))


def branch_on_the_round(x):
    for r in rounds(3):
        with when(r.last):
            x.set(x.rol(8))
        with otherwise():
            x ^= r.pick([1, 2, 4], 16)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (lambda x: x.ror(3), lambda v: v >> 3 | v << 13),
        (lambda x: (x << 3) | (x >> 5), lambda v: v << 3 | v >> 5),
        (lambda x: ~x + 0x1234, lambda v: ~v + 0x1234),
        (lambda x: x.take([1, 2, 3, 0], 4), lambda v: v >> 4 | v << 12),
        (lambda x: x.moved([1, 2, 3, 0], 4), lambda v: v << 4 | v >> 12),
        (lambda x: x.each(8, lambda byte: byte >> 1), lambda v: v >> 1 & 0x7F7F),
        (lambda x: x[-1], lambda v: v >> 15),
        (lambda x: x[:3].equals(5), lambda v: v & 7 == 5),
        (lambda x: lookup([7, 9, 4], x[:2], 4), lambda v: [7, 9, 4, 0][v & 3]),
        (lambda x: xor_all(x), lambda v: v.bit_count() & 1),
        (lambda x: columns(*x.split(8))[1], lambda v: v >> 1 & 1 | v >> 8 & 2),
        (lambda x: times(x, 11, 0x2D), lambda v: field_product(v, 11, 0x2D, 16)),
        (lambda x: doubled(x, 0x1B, 8)[8:], lambda v: field_product(v >> 8, 2, 0x1B, 8)),
        (lambda x: swap(*x.split(8)), lambda v: v >> 8 | v << 8),
        (lambda x: substitute([1, 2, 3, 0], [x[:2]]), lambda v: v & ~3 | v + 1 & 3),
        (lambda x: x[:4].set(x[:4] ^ (x[4:8] & x[8:12])), lambda v: v ^ v >> 4 & v >> 8 & 15),
        (count_to_five, lambda v: v << 5 | v >> 11),
        (branch_on_the_round, lambda v: v >> 8 | (v ^ 3) << 8),
    ],
)
def test_values_and_statements_against_integers(body, expected, rng):
    model = Model(trace(around(body)))
    for value in map(int, rng.integers(0, 1 << 16, 64)):
        output = model.run(Request("permute", value.to_bytes(2, "little"))).output
        assert int.from_bytes(output, "little") == expected(value) & 0xFFFF


@pytest.mark.parametrize("size", [2, 3, 4, 6, 8, 16, 32])
def test_every_bit_of_a_tag_is_compared(size):
    def crypt(op):
        tag = state("tag", 8 * size)
        tag.set(op.key)
        for block in op.message():
            op.send(block.data)
        op.authenticate(tag)

    model = Model(
        trace(aead("test", crypt, key_bytes=size, nonce_bytes=0, tag_bytes=size, block_bytes=1))
    )
    key = bytes(range(7, 7 + size))
    for flip in [0, *(1 << bit for bit in range(8 * size))]:
        tag = (int.from_bytes(key) ^ flip).to_bytes(size)
        assert model.run(Request("decrypt", key=key, tag=tag)).accepted == (flip == 0)


def stale(x):
    old = x ^ 1
    x.set(x.rol(1))
    x ^= old


def stale_in_the_second_pass(x):
    old = x ^ 1
    for _ in rounds(2):
        x.set(old.rol(1))


def set_on_one_path(x):
    y = state("y", 16)
    for r in rounds(2):
        with when(r.last):
            y.set(x)
    return y


def left_early(x):
    for _ in repeat_while(lambda: constant(1, 1)):
        break


def round_after_its_loop(x):
    for r in rounds(2):
        added = r.pick([1, 2], 16)
    x ^= added


def too_few_constants(x):
    for r in rounds(3):
        x ^= r.pick([1, 2], 16)


def secret_branch(x):
    with when(x[0]):
        x.set(x.rol(1))


def lone_otherwise(x):
    with otherwise():
        x ^= 1


def added_in_place(x):
    x += 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (stale, "has changed since"),
        (stale_in_the_second_pass, "has changed since"),
        (set_on_one_path, "read before it is set"),
        (left_early, "'break' and 'return'"),
        (round_after_its_loop, "outside its loop"),
        (too_few_constants, "3 rounds need as many"),
        (secret_branch, "Branch on public values"),
        (lone_otherwise, "must directly follow"),
        (added_in_place, r"Only \^= changes"),
        (lambda x: x if x[0] else ~x, "Python cannot branch"),
        (lambda x: x == 1, "equals"),
        (lambda x: x ^ x[:8], "16 bits against 8"),
        (lambda x: x ^ 1 << 16, "not a constant of 16 bits"),
        (lambda x: x[16], "outside a value"),
        (lambda x: x.split(5), "do not split"),
        (lambda x: x.moved([0, 0], 8), "each place"),
        (lambda x: concat(x.split(8)), r"Use \*words"),
        (lambda x: (x ^ 1).set(0), "Only distinct bits"),
        (lambda x: x[:8].repeated(2).set(x), "Only distinct bits"),
        (lambda x: state("x", 8), "has 16 bits, not 8"),
        (lambda x: state("a; b", 8), "lower-case"),
        (lambda x: state("y", 8192), "at most 8,192"),
        (lambda x: substitute("gift", x.split(8)), "cells of 4 bits"),
        (lambda x: substitute("gfit", x.split(4)), "Did you mean 'gift'"),
        (lambda x: x.set(x + x.rol(1)), "Secret bits can be combined only"),
        (lambda x: x.set(x & x.rol(1)), "Secret bits can be combined only"),
        (lambda x: lookup([3, 1], x[0], 2), "Secret bits can be combined only"),
        (lambda x: x.widened(8), "cannot be widened"),
        (lambda x: x << -1, "shift"),
        (lambda x: x[x[:4]], "use lookup"),
        (lambda x: doubled(x, 0x1002D), "without its top term"),
        (lambda x: times(x, 0, 0x2D), "factor"),
        (lambda x: xor_all([]), "one or more"),
    ],
)
def test_a_mistake_is_named(body, message):
    with pytest.raises(InputError, match=message):
        mask(trace(around(body)), 3)


def sealing(*, sends=True, ending=lambda op, tag: op.authenticate(tag)):
    def crypt(op):
        tag = state("tag", 32)
        tag.set(op.key)
        for block in op.message():
            if sends:
                op.send(block.data)
        ending(op, tag)

    return aead("test", crypt, key_bytes=4, nonce_bytes=0, tag_bytes=4, block_bytes=1)


def checked_only_with_data(op, tag):
    if op.decrypting:
        with when(~op.empty_message):
            op.authenticate(tag)
    else:
        op.send_tag(tag)


def half_a_block(op):
    for block in op.message():
        op.send(block.data[:8])


def short_digest(op):
    for _ in rounds(3):
        op.send_tag(constant(b"ab"))


@pytest.mark.parametrize(
    ("cipher", "message"),
    [
        (sealing(ending=lambda op, tag: op.send_tag(tag)), "exactly one verdict"),
        (sealing(ending=checked_only_with_data), "exactly one verdict"),
        (sealing(ending=lambda op, tag: None), "a tag of 4 bytes"),
        (sealing(ending=lambda op, tag: op.authenticate(tag[:16])), "a tag of 4 bytes"),
        (
            aead("test", half_a_block, key_bytes=2, nonce_bytes=0, tag_bytes=2, block_bytes=2),
            "takes 16 bits",
        ),
        (sealing(sends=False), "never calls op.send"),
        (block_cipher("test", lambda op: None, key_bytes=2, block_bytes=2), "exactly one block"),
        (
            hash_function("test", short_digest, digest_bytes=8, block_bytes=1, padding=bytes),
            "a tag of 8 bytes",
        ),
    ],
)
def test_an_operation_must_send_what_it_declares(cipher, message):
    with pytest.raises(InputError, match=message):
        trace(cipher)


@pytest.mark.parametrize("padding", [b"\x80", lambda length: 0x80, lambda length: b"\x80\x01"])
def test_padding_must_be_bytes_that_fit(padding):
    with pytest.raises(InputError, match="padding"):
        hash_function("test", short_digest, digest_bytes=6, block_bytes=4, padding=padding)


def test_a_limit_of_length_is_kept_and_checked():
    sizes = {"digest_bytes": 6, "block_bytes": 4, "padding": lambda length: b""}
    assert hash_function("test", short_digest, max_bytes=99, **sizes).max_bytes == 99
    with pytest.raises(InputError, match="max_bytes"):
        hash_function("test", short_digest, max_bytes=2**64, **sizes)


def test_a_statement_outside_an_operation_is_refused():
    with pytest.raises(InputError, match="inside a function"):
        state("x", 8)


def test_the_package_does_not_load_the_language():
    code = "import sys, sharesmith; print('sharesmith.cipher' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
