"""Small random modes, which reach corners of the back ends that no real cipher does."""

import random

from sharesmith.cipher import (
    aead,
    concat,
    otherwise,
    primitive,
    repeat_while,
    rounds,
    state,
    substitute,
    when,
)


def random_mode(seed):
    """A stream cipher with a MAC. A few statements recur, so that back ends merge them."""

    def crypt(op):
        rng = random.Random(seed)
        x, y, count = state("x", 16), state("y", 16), state("count", 4)
        turns = rng.sample(range(1, 16), 3)
        linear = [
            lambda: x.set(x.ror(turns[0])),
            lambda: x.set(x ^ y),
            lambda: y.set(y ^ x.ror(turns[1])),
            lambda: y.set(x ^ op.key),
            lambda: x.set(x ^ count.repeated(4)),
            lambda: x[:8].set(op.nonce[8:]),
            lambda: concat(x, y).set(concat(y, x ^ y.ror(turns[2]))),
            lambda: count.set(count + 3),
            lambda: count.set(count.ror(1) ^ op.nonce[:4]),
        ]
        nonlinear = [
            lambda: substitute("gift", x.split(4)),
            lambda: substitute("sycon", y[:15].split(5)),
            lambda: y.set(y ^ (x & x.ror(5))),
        ]

        def statements(depth, conditions):
            for _ in range(rng.randint(2, 4)):
                kind = rng.random() if depth < 2 else rng.random() * 0.7
                if kind < 0.55:
                    rng.choice(linear)()
                elif kind < 0.7:
                    rng.choice(nonlinear)()
                elif kind < 0.88:
                    with when(rng.choice(conditions)):
                        statements(depth + 1, conditions)
                    if rng.random() < 0.5:
                        with otherwise():
                            statements(depth + 1, conditions)
                elif kind < 0.96:
                    for r in rounds(rng.randint(1, 3)):
                        statements(depth + 1, [*conditions, r.last])
                else:
                    for _ in repeat_while(lambda: count[3]):
                        count.set(count + 5)
                        linear[1]()

        def call():
            with primitive("mix"):
                for r in rounds(5):
                    x[:3] ^= r.pick([1, 7, 2, 4, 3], 3)
                    nonlinear[seed % 3]()
                    linear[6]()
                    with when(r.among([1, 4])):
                        linear[0]()

        conditions = [count[0], count[2], op.nonce[5]]
        concat(x, y, count).set(concat(op.key, op.nonce, op.nonce[12:]))
        call()
        for block in op.ad(rng.choice(["plain", "nonempty", "padded"])):
            statements(0, [*conditions, block.last])
            x ^= block.padded
            statements(0, [*conditions, block.partial])
        for block in op.message(rng.choice(["plain", "nonempty", "padded"])):
            statements(0, [*conditions, block.last])
            op.send(x ^ block.padded)
            y ^= block.pad(x ^ block.padded) if op.decrypting else block.padded
            call()
        statements(0, conditions)
        op.authenticate(concat(x, y))

    sizes = {"key_bytes": 2, "nonce_bytes": 2, "tag_bytes": 4, "block_bytes": 2}
    return aead(f"random{seed}", crypt, padding=lambda length: b"\x01", **sizes)
