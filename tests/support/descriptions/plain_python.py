"""Runs a description as plain Python on integers, with none of the product's code.

Each `with when(bit)` is rewritten to an `if`, so a branch that is not taken does not run.
"""

import ast
import contextlib
import textwrap
from types import SimpleNamespace

PRESENT = [12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2]


class Value:
    """Bits, each in a list of its own, so that a view shares them with its register."""

    def __init__(self, cells, writable=False):
        self.cells, self.writable = cells, writable

    def number(self):
        return sum(cell[0] << place for place, cell in enumerate(self.cells))

    def set(self, other):
        number = _number(other)
        for place, cell in enumerate(self.cells):
            cell[0] = number >> place & 1

    def __getitem__(self, index):
        cells = self.cells[index]
        return Value(cells if isinstance(index, slice) else [cells], self.writable)

    def __xor__(self, other):
        return constant(self.number() ^ _number(other), len(self.cells))

    def __and__(self, other):
        return constant(self.number() & _number(other), len(self.cells))

    def __add__(self, other):
        return constant(self.number() + _number(other), len(self.cells))

    def __invert__(self):
        return self ^ -1

    def __ixor__(self, other):
        if not self.writable:
            return self ^ other
        self.set(self ^ other)
        return self

    def rol(self, places):
        places = -places % len(self.cells)
        return Value(self.cells[places:] + self.cells[:places], self.writable)

    def split(self, width):
        return [self[start : start + width] for start in range(0, len(self.cells), width)]

    def each(self, width, change):
        return concat(*map(change, self.split(width)))


def _number(value):
    return value.number() if isinstance(value, Value) else int(value)


def constant(number, width):
    return Value([[number >> place & 1] for place in range(width)])


def concat(*parts):
    return Value([c for part in parts for c in part.cells], all(part.writable for part in parts))


def substitute(name, cells):
    assert name == "present"
    for cell in cells:
        cell.set(PRESENT[cell.number()])


def rounds(count):
    class Round(int):
        def pick(self, values, width):
            return constant(list(values)[self], width)

        def among(self, numbers):
            return constant(self in numbers, 1)

        last = property(lambda self: self.among([count - 1]))

    Round.count = count
    return map(Round, range(count))


def repeat_while(condition):
    while condition().number():
        yield


class _RealBranches(ast.NodeTransformer):
    def __init__(self):
        self.depth = 0

    def visit_With(self, node):
        self.depth += 1
        self.generic_visit(node)
        self.depth -= 1
        call, taken = node.items[0].context_expr, f"taken{self.depth}"
        test = {
            "when": f"({taken} := ({ast.unparse(call)[4:]}).number())",
            "otherwise": f"not {taken}",
        }.get(call.func.id)
        if call.func.id == "unless":
            test = f"not ({ast.unparse(call.args[0])}).number()"
        return ast.If(ast.parse(test).body[0].value, node.body, []) if test else node

    def visit_ImportFrom(self, node):
        return None


def plain_cipher(text, key, nonce=b"", ad=b"", message=b""):
    """Return the ciphertext and the tag. Blocks have two bytes, and are padded with zeros."""
    registers, sent, tags = {}, [], []

    def value(data):
        return constant(int.from_bytes(data, "little"), 16)

    def state(name, width):
        return registers.setdefault(name, Value(constant(0, width).cells, writable=True))

    def blocks(data, framing="plain"):
        end = {"plain": len(data), "nonempty": max(len(data), 1), "padded": len(data) + 1}[framing]
        for start in range(0, end, 2):
            last = constant(start + 2 >= end, 1)
            yield SimpleNamespace(data=value(data[start : start + 2]), last=last)

    op = SimpleNamespace(
        key=value(key),
        nonce=value(nonce),
        block=value(message),
        empty_ad=constant(not ad, 1),
        ad=lambda *framing: blocks(ad, *framing),
        message=lambda: blocks(message),
        send=lambda block: sent.append(block.number().to_bytes(2, "little")),
        authenticate=lambda tag: tags.append(tag.number().to_bytes(2, "little")),
    )
    names = ("concat", "constant", "substitute", "rounds", "repeat_while")
    scope = {name: globals()[name] for name in names}
    scope |= {"state": state, "primitive": contextlib.nullcontext}
    scope["aead"] = scope["block_cipher"] = lambda name, function, **sizes: function(op)
    tree = _RealBranches().visit(ast.parse(text))
    exec(ast.unparse(ast.fix_missing_locations(tree)), scope)
    return b"".join(sent)[: len(message)], b"".join(tags)


STATEMENTS = [
    *("STIR", "STIR", "a ^= b.rol(1)", "b ^= a.rol(1) & a.rol(3)", "x ^= op.key", "x ^= n % 251"),
    *("ws[0] ^= 5", "x ^= s.c", "t = a.rol(2); t ^= 3", "x ^= len(log) // 3", "x ^= late()"),
]
CHANGES = [
    *("a, b = b, a", "n += 1", "n = 7", "ws.reverse()", "ws = [b, a]", "s.c ^= 9", "s.c = 0"),
    *("log.append(0)", "x ^= next(it) // 4 % 9", "a = a.rol(4)"),
]
START = """\
n, ws, s, log, it = 0, [a, b], types.SimpleNamespace(c=0), [], itertools.count()
late = lambda: int(n == 3)
"""


def random_body(rng):
    """Nest loops and branches around statements, of which a few change Python's own state."""

    def lines(depth, bits, numbers, in_loop, in_blocks):
        def inner(*context):
            return textwrap.indent(lines(depth + 1, *context), "    ")

        def line():
            kind = rng.random() * (1 if depth < 3 else 0.62)
            if kind < 0.44:
                return rng.choice(STATEMENTS)
            if kind < 0.53:
                return rng.choice(CHANGES) + "  # python"
            if kind < 0.55 and in_loop:
                return rng.choice(["break", "continue", "if n == 2: break"]) + "  # python"
            if kind < 0.62:
                return rng.choice(numbers or STATEMENTS)
            if kind < 0.76:
                same = bits, numbers, in_loop, in_blocks
                text = f"with when({rng.choice(bits)}):\n{inner(*same)}"
                return text + (f"\nwith otherwise():\n{inner(*same)}" if rng.random() < 0.4 else "")
            if kind < 0.9 or in_blocks:
                r, count = f"r{depth}", rng.randint(1, 4)
                uses = [f"if {r} == 1: x ^= 6", f"x ^= {r}.pick(range(3, {count + 3}), 16)"]
                body = inner([*bits, f"{r}.last"], numbers + uses, True, in_blocks)
                return f"for {r} in rounds({count}):\n{body}"
            if kind < 0.93:
                c = f"state('c{depth}', 2)"
                loop = f"for _ in repeat_while(lambda: {c}[1]):\n    {c}.set({c} + 1)"
                return f"{c}.set(op.nonce[8:10])\n{loop}\n{inner(bits, numbers, True, in_blocks)}"
            body = inner([*bits, "block.last"], [*numbers, "x ^= block.data"], True, True)
            return f"for block in op.ad({rng.choice(['plain', 'nonempty', 'padded'])!r}):\n{body}"

        return "\n".join(line() for _ in range(rng.randint(1, 3) + (depth == 0)))

    body = lines(0, ["op.nonce[0]", "op.nonce[5]"], [], False, False)
    return f"{START}{body}\na ^= n % 251; ws[0] ^= s.c"
