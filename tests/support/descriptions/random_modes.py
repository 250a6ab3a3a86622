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

        def draw(depth, choices):
            """Choose statements beforehand, since a recorded body must not advance `rng`."""
            plan = []
            for _ in range(rng.randint(2, 4)):
                kind = rng.random() if depth < 2 else rng.random() * 0.7
                if kind < 0.7:
                    plan.append(("do", rng.choice(linear if kind < 0.55 else nonlinear), None))
                elif kind < 0.88:
                    plan.append(("when", rng.choice(range(choices)), draw(depth + 1, choices)))
                    if rng.random() < 0.5:
                        plan.append(("otherwise", None, draw(depth + 1, choices)))
                elif kind < 0.96:
                    plan.append(("rounds", rng.randint(1, 3), draw(depth + 1, choices + 1)))
                else:
                    plan.append(("while", None, None))
            return plan

        def statements(plan, conditions):
            for kind, detail, inner in plan:
                if kind == "do":
                    detail()
                elif kind == "rounds":
                    for r in rounds(detail):
                        statements(inner, [*conditions, r.last])
                elif kind == "while":
                    for _ in repeat_while(lambda: count[3]):
                        count.set(count + 5)
                        linear[1]()
                else:
                    with when(conditions[detail]) if kind == "when" else otherwise():
                        statements(inner, conditions)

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
        framings = ["plain", "nonempty", "padded"]
        framing, before, after = rng.choice(framings), draw(0, 4), draw(0, 4)
        for block in op.ad(framing):
            statements(before, [*conditions, block.last])
            x ^= block.padded
            statements(after, [*conditions, block.partial])
        framing, before = rng.choice(framings), draw(0, 4)
        for block in op.message(framing):
            statements(before, [*conditions, block.last])
            op.send(x ^ block.padded)
            y ^= block.pad(x ^ block.padded) if op.decrypting else block.padded
            call()
        statements(draw(0, 3), conditions)
        if seed == 22:
            x ^= op.nonce  # Its statements erase the nonce, and gen refuses that.
        op.authenticate(concat(x, y))

    sizes = {"key_bytes": 2, "nonce_bytes": 2, "tag_bytes": 4, "block_bytes": 2}
    return aead(f"random{seed}", crypt, padding=lambda length: b"\x01", **sizes)
