"""A description gives the cipher that its Python means, or is refused."""

import random
import textwrap
from dataclasses import replace

import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.emit.interfaces.paper import Paper
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._share_gen.cipher.language.user_file import load_cipher
from sharesmith._share_gen.cipher.model import Model, Request
from sharesmith._share_gen.cipher.program import Rounds
from sharesmith._share_gen.cipher.recording.record import trace
from sharesmith._share_gen.ciphers import built_in
from support.descriptions.plain_python import plain_cipher, random_body
from support.sampling import sampled

HEAD = """\
import contextlib, functools, hashlib, itertools, numpy, random, types
from sharesmith.cipher import *
def crypt(op):
    x = state("x", 16)
    x.set(op.key ^ op.nonce)
    a, b = x.split(8)
"""
TAIL = """
    for final in op.message():
        op.send(x ^ final.data)
    op.authenticate(x)
CIPHER = aead("toy", crypt, key_bytes=2, nonce_bytes=2, tag_bytes=2, block_bytes=2)
"""
STIR = "substitute('present', x.split(4)); x.set(x.rol(5))"


def source(body, outside=""):
    inside = textwrap.indent(body.replace("STIR", STIR), "    ")
    return HEAD + inside + TAIL + outside + "\n"


def saved(tmp_path, text):
    (tmp_path / "toy.py").write_text(text)
    return tmp_path / "toy.py"


def assert_means_its_python(program, text, lengths=(0, 1, 2, 7)):
    rng, model = random.Random(0), Model(program)
    for length in lengths * 2:
        key, nonce, message, ad = map(rng.randbytes, (2, 2, 4, length))
        got = model.run(Request("encrypt", message, key, nonce, ad))
        assert (got.output, got.tag) == plain_cipher(text, key, nonce, ad, message), text


def loops_of(program):
    return [found.count for found in program.statements() if isinstance(found, Rounds)]


def in_rounds(line, before="", count=5):
    return f"{before}\nfor r in rounds({count}):\n{textwrap.indent(line, '    ')}\n    STIR"


UNROLLED = [
    *(
        in_rounds(f"if {test}: x ^= op.key")
        for test in (
            *("r == 0", "0 != r", "r in (1, 3)", "r in {2}", "r in range(2)", "r", "not r % 2"),
            *("r < 2", "{1: True}.get(r)", "[0, 1, 0, 0, 1][r]", "isinstance(r, int)"),
            *("str(r) == '2'", "f'{r}' == '2'", "'%s' % r == '2'", "r.bit_length() == 2"),
            *("hasattr(r, 'real')", "hash(r) == 1", "[r] == [3]", "r == r.count - 1"),
        )
    ),
    in_rounds("x ^= r"),
    in_rounds("x.set(x.rol(r + 1))"),
    in_rounds("match r:\n    case 1: x ^= 1\n    case int(): x ^= 2"),
    in_rounds("try: x ^= [1, 2, 3][r]\nexcept Exception: pass"),
    in_rounds("try: x ^= int(r)\nexcept BaseException: pass"),
    in_rounds("with when(r.among([1])): x ^= r + 7\nwith otherwise(): x ^= r.pick(range(5), 16)"),
    in_rounds("a ^= b.rol(1); a, b = b, a"),
    in_rounds("a ^= 1; a = a.rol(1)"),
    in_rounds("x ^= c; c = 2 * c + 1", "c = 1"),
    in_rounds("x ^= cs.pop()", "cs = [1, 2, 3, 3, 3]"),
    in_rounds("x ^= next(cs)", "cs = iter([3, 3, 3, 3, 1])"),
    in_rounds("x ^= next(cs)", "cs = (n // 4 for n in range(9))"),
    in_rounds("x ^= next(cs) // 4", "cs = itertools.count()"),
    in_rounds("x ^= int(next(cs))", "cs = numpy.array([0, 0, 0, 0, 1]).flat") + "\ndel cs",
    in_rounds("x ^= int(next(cs))", "cs = numpy.nditer(numpy.array([0, 0, 0, 0, 1]))") + "\ndel cs",
    in_rounds("x ^= int(next(cs)[1])", "cs = numpy.ndenumerate(numpy.array([0, 0, 0, 0, 1]))")
    + "\ndel cs",
    in_rounds("x ^= next(cs)", "cs = iter(memoryview(bytes([0, 0, 0, 0, 1])))") + "\ndel cs",
    in_rounds("x ^= rng.getrandbits(16)", "rng = random.Random(1)"),
    in_rounds("x ^= s.n // 3; s.n += 1", "s = types.SimpleNamespace(n=0)"),
    in_rounds("x ^= C.n // 3; C.n += 1", "class C: n = 0"),
    in_rounds("x ^= op.key; op.key = op.key.rol(1)"),
    in_rounds("x ^= f()", "n = 0\ndef f():\n    nonlocal n; n += 1; return n // 4"),
    in_rounds("x ^= old; old = r.pick([1, 2, 3, 4, 5], 16)", "old = 0"),
    in_rounds("x ^= (old or [r])[0].pick([1, 2, 3, 4, 5], 16); old = [r]", "old = None"),
    in_rounds("n += 1\nif n == 200: x ^= 1", "n = 0", 201),
    in_rounds("if r == 200: x ^= 1", count=201),
    in_rounds("if r == 2: continue"),
    in_rounds("x ^= 1\nif r == 2: break") + "\nelse: x ^= 9",
    in_rounds("x ^= 1\nbreak"),
    in_rounds("pass") + "\nx ^= r",
    "def f():\n    for r in rounds(5):\n        STIR\n        return\nf()",
    "for r, c in zip(rounds(201), [0] * 200 + [1]):\n    x ^= c; STIR",
    "for c, r in zip([1] * 5, rounds(5)):\n    x ^= c; STIR",
    "for n, r in enumerate(rounds(5)):\n    x ^= n // 4; STIR",
    "for block in op.ad():\n    for r in rounds(5):\n        x ^= block.data ^ r; STIR",
]
STAYS_A_LOOP = [
    in_rounds("t = x.rol(1) ^ 3; x.set(t)"),
    in_rounds("view = x[:4]") + "\nview ^= 1",
    in_rounds("n += 1", "n = 0") + "\nx ^= n",
    in_rounds("print('round', file=None); x ^= f(3)", "f = functools.cache(lambda n: n + 1)"),
    in_rounds("with when(r.last): t = a; t ^= 1\nwith otherwise(): t = b; t ^= 2"),
    in_rounds("with when(r.last):\n    t = b.rol(1); a.set(a.each(8, lambda w: w ^ t))"),
    in_rounds("with when(r.last), primitive('p'): x ^= 1") + "\nelse: x ^= 2",
    in_rounds("if r is not None: x ^= 1"),
    "for n, r in enumerate(rounds(5)):\n    STIR",
    "x ^= len([x.set(x.rol(1)) for r in rounds(5)])",
    "def each():\n    for r in rounds(5): yield r\nfor r in each():\n    STIR",
    "def blocks():\n    with when(~op.empty_ad):\n        yield from op.ad('nonempty')\n"
    "for block in blocks():\n    for r in rounds(5): x ^= block.data; STIR",
    "@contextlib.contextmanager\ndef unless(bit):\n    with when(~bit): yield\n"
    + in_rounds("with unless(r.last): x ^= 1"),
]


@pytest.mark.parametrize("body", UNROLLED + STAYS_A_LOOP)
def test_a_loop_over_rounds_means_its_python(tmp_path, body):
    text = source(body)
    program = trace(load_cipher(saved(tmp_path, text), None), Paper.variant)
    assert loops_of(program) == [5] * (body in STAYS_A_LOOP)
    assert ("is unrolled" in program.cipher.warning) == (body in UNROLLED)
    assert_means_its_python(program, text)


def in_blocks(line, before="", framing="plain"):
    return f"{before}\nfor block in op.ad('{framing}'):\n{textwrap.indent(line, '    ')}\n    STIR"


def in_branch(line, before="", after="pass"):
    return f"{before}\nwith when(op.nonce.equals(777)):\n    {line}\n{after}"


LATE = "if n == 300: x ^= 1"
REFUSED = [
    (in_blocks("a ^= 1; a, b = b, a"), 8, "loop changes Python's 'a'"),
    (in_blocks(f"n += 1\n{LATE}", "n = 0"), 8, "loop changes Python's 'n'"),
    (in_blocks("n += 1\nif n == 10**9: x ^= 1", "n = 0", "padded"), 8, "changes Python's 'n'"),
    (in_blocks("seen.append(0)\nx ^= len(seen) // 20", "seen = []"), 8, "Python's 'seen'"),
    (in_blocks(f"n = next(ns)\n{LATE}", "ns = itertools.count()"), 8, "Python's 'ns'"),
    (in_blocks(f"n = next(ns)\n{LATE}", "ns = (k for k in [0] * 299 + [300])"), 8, "'ns'"),
    (in_blocks("x ^= int(next(ns))", "ns = numpy.eye(9)[8].flat"), 8, "'ns', whose state is"),
    (in_blocks("h.update(b'0')", "h = hashlib.md5()"), 8, "'h', whose state is hidden"),
    (in_branch("next(ns)", "ns = numpy.eye(9).flat"), 8, "'ns', whose state is hidden"),
    (in_blocks("op.n += 1; x ^= op.n // 20", "op.n = 0"), 8, "Python's 'op.n'"),
    (in_blocks("d[0][0] += 1; x ^= d[0][0] // 20", "d = {0: bytearray(1)}"), 8, "Python's 'd'"),
    (in_blocks("COUNT += 1; x ^= COUNT // 300", "global COUNT"), 8, "Python's 'COUNT'"),
    (in_blocks("x ^= tick() // 300"), 8, "Python's 'COUNT'"),
    (in_blocks("x ^= random.random() < 1e-9", "random.seed(1)"), 8, "Python's 'random'"),
    (in_blocks("if first: x ^= 1\nfirst = False", "first = True"), 8, "Python's 'first'"),
    (in_blocks("c = 1", "c = 0") + "\nx ^= c", 8, "loop changes Python's 'c'"),
    (in_branch("random.random()", "import random"), 8, "Python's 'random'"),
    (
        in_branch("np.random.bytes(1)", "global np; import numpy.random, numpy as np"),
        8,
        "Python's 'np",
    ),
    (in_branch("next(rs)", "rs = rounds(5)", "for r in rs: x ^= 1"), 8, "Python's 'rs'"),
    (in_branch("for r in rs: x ^= 1", "rs = rounds(5)", "for r in rs: x ^= 1"), 10, "already run"),
    (in_blocks("break"), 8, "'break' and 'return' cannot leave"),
    (in_blocks("return"), 8, "'break' and 'return' cannot leave"),
    (in_blocks("with when(block.last): continue"), 9, "'continue'"),
    (in_blocks("with when(block.last): break"), 9, "'break'"),
    (in_rounds("with when(r.last): continue"), 9, "'continue'"),
    (in_rounds("with when(r.last), primitive('p'): break"), 9, "'break'"),
    ("for c in (1, 2):\n    with when(op.nonce[c]): continue\n    x ^= c", 8, "'continue'"),
    ("def f():\n    with when(op.nonce[0]): return\n    x.set(~x)\nf()", 8, "'return'"),
    ("def f():\n    with when(op.nonce[0]): return 1\n    return 2\nx ^= f()", 8, "'return'"),
    ("def f():\n    with when(op.nonce[0]): yield 1\nx ^= sum(f())", 8, "'yield'"),
    ("try:\n    with when(op.nonce[0]): 1 / 0\nexcept ArithmeticError: pass", 8, "exception"),
    (f"for n, block in enumerate(op.ad()):\n    {LATE}", 7, "Python's 'enumerate'"),
    ("for block, c in zip(op.ad(), [0] * 299 + [1]):\n    x ^= c", 7, "Python's 'zip'"),
    (f"def f(): yield from op.ad()\nfor n, block in enumerate(f()):\n    {LATE}", 7, "enumerate"),
    ("x ^= len(list(op.ad()))", 7, "Only a 'for' statement"),
    ("x ^= len([0 for block in op.ad()])", 7, "Only a 'for' statement"),
    ("x ^= sum(1 for block in op.ad())", 7, "Only a 'for' statement"),
    (in_branch("a, b = b, a", after="a ^= 1"), 8, "branch changes Python's 'a'"),
    (in_branch("c = 1", "c = 0", "x ^= c"), 8, "branch changes Python's 'c'"),
    (in_branch("c = 1", after="x ^= c"), 8, "branch changes Python's 'c'"),
    (in_branch("c = 1", "c = 0; f = lambda: c", "x ^= f()"), 8, "Python's 'c'"),
    (in_branch("c = 1", "c = 0", "x ^= locals()['c']"), 8, "Python's 'c'"),
    (in_branch("t = t ^ 1", "t = op.key", "x ^= t"), 8, "Python's 't'"),
    (in_branch("ws.reverse()", "ws = [a, b]", "ws[0] ^= 1"), 8, "Python's 'ws'"),
    (in_branch("q = p", "p, q = [0], [0]", "p[0] = 1; x ^= q[0]"), 8, "changes Python's"),
    (in_branch("tick()", after="x ^= COUNT"), 8, "Python's 'COUNT'"),
    ("with when(op.nonce[0]): pass\nwith otherwise(): a = b\na ^= 1", 8, "Python's 'a'"),
    ("for _ in repeat_while(lambda: op.nonce[0]):\n    a ^= 1; a, b = b, a", 7, "Python's 'a'"),
    ("for _ in repeat_while(lambda: op.nonce[tick() // 9]): pass", 7, "Python's 'COUNT'"),
    ("for _ in repeat_while(lambda: x.set(~x) or op.nonce[0]): pass", 7, "change nothing"),
    ("x ^= tick() // 300", 3, "operation changes Python's 'COUNT', which outlives"),
    (in_rounds("x ^= tick()"), 8, "cannot be unrolled"),
    ("f = functools.cache(lambda: x.set(~x))\n" + in_blocks("f()"), 7, "cached function"),
    ("flip(x); flip(x)", 16, "cached function"),
    (in_rounds("if r is zero: x ^= 1", "zero = 0"), 9, "'is' cannot compare"),
    (in_rounds("if type(r) is int: x ^= 1"), 9, "'is' cannot compare"),
    ("first = lambda n: n is 0", 7, '"is" with'),
    ("if op.nonce == constant(0, 16): x ^= 1", 7, "cannot compare two values"),
    ("try: x ^= bool(op.nonce[0])\nexcept Exception: pass", 7, "Python cannot branch"),
    ("for r in rounds(4096):\n    for s in rounds(4096): r + s", 8, "too long to unroll"),
    ("for old in op.ad('padded'): pass\nfor new in op.ad(): x ^= old.data", 8, "outside its loop"),
    (
        "for old in op.ad('padded'): pass\nfor new in op.message(): x[0] ^= old.partial",
        8,
        "outside its loop",
    ),
]
OUTSIDE = """
COUNT = 0
def tick():
    global COUNT; COUNT += 1; return COUNT"""


@pytest.mark.parametrize(("body", "line", "cause"), REFUSED)
def test_what_cannot_be_recorded_is_refused_with_its_line(cli, tmp_path, body, line, cause):
    text = source(body, OUTSIDE + "\nflip = functools.cache(lambda x: x.set(~x))")
    printed = cli("gen", saved(tmp_path, text), "-o", tmp_path / "d")
    assert printed.code == 2
    assert f"toy.py:{line}: " in printed.err
    assert cause in printed.err
    assert not (tmp_path / "d").exists()


def test_a_global_that_each_call_sets_alike_is_accepted(tmp_path):
    text = source("global X; X = x\n" + in_rounds("X ^= 3"))
    assert_means_its_python(trace(load_cipher(saved(tmp_path, text), None)), text)


def test_branches_may_be_entered_through_an_exit_stack(tmp_path):
    nested = "with when(op.nonce[0]), when(op.nonce[1]): x ^= 1\nx ^= 2"
    stacked = (
        "with contextlib.ExitStack() as stack:\n"
        "    for k in (0, 1): stack.enter_context(when(op.nonce[k]))\n"
        "    x ^= 1\nx ^= 2"
    )
    first, second = (load_cipher(saved(tmp_path, source(b)), None) for b in (nested, stacked))
    assert trace(first).operations == trace(second).operations


def test_every_way_to_a_program_is_checked(cli, tmp_path, forgeable):
    path = saved(tmp_path, source(in_blocks("a ^= 1; a, b = b, a")))
    for command in ("run", "compare"):
        printed = cli(command, path, *["-o", tmp_path / "d"] * (command == "run"))
        assert (printed.code, "toy.py:8: This loop" in printed.err + printed.out) == (2, True)
    for name in ("toy", "gift-64"):
        with pytest.raises(InputError, match=r"toy\.py:8: This loop"):
            sharesmith.gen(replace(load_cipher(path, None), name=name), output=tmp_path / "d")
    path = saved(tmp_path, source(in_blocks("a ^= 1\nif op.paper: a, b = b, a")))
    with pytest.raises(InputError, match=r"toy\.py:8: This loop"):
        sharesmith.gen(path, interface="paper", output=tmp_path / "d")


BLOCK_CIPHER = """\
from sharesmith.cipher import block_cipher, concat, rounds, state, substitute
def encrypt(op):
    x = state("x", 16)
{}
CIPHERS = [block_cipher("toy", encrypt, key_bytes=2, block_bytes=2)]
"""
FIRST_ROUND = """\
    x.set(op.block)
    for r in rounds(3):
        if r == 0:
            x ^= op.key
        substitute("present", x.split(4))
        x.set(x.rol(5))
    op.send(x)"""
FEISTEL_SWAP = """\
    x.set(op.block ^ op.key)
    a, b = x.split(8)
    for r in rounds(3):
        b ^= a.rol(1) & a.rol(3)
        a, b = b, a
    op.send(concat(a, b))"""


@pytest.mark.parametrize("body", [FIRST_ROUND, FEISTEL_SWAP], ids=["first", "swap"])
def test_gen_builds_the_cipher_that_the_file_describes(tmp_path, body):
    text = BLOCK_CIPHER.format(body)
    model = open_design(sharesmith.gen(saved(tmp_path, text), output=tmp_path / "d")).model()
    rng = random.Random(0)
    for _ in range(32):
        key, block = rng.randbytes(2), rng.randbytes(2)
        expected, _ = plain_cipher(text, key, message=block)
        assert model.run(Request("encrypt", block, key)).output == expected


@pytest.mark.parametrize(
    ("text", "ignored"),
    [
        (BLOCK_CIPHER.format("    op.send(op.block)"), "key"),
        (BLOCK_CIPHER.format("    x.set(op.block ^ op.key); x ^= op.key; op.send(x)"), "key"),
        (BLOCK_CIPHER.format("    op.send(op.key)"), "block"),
        (source("x.set(op.nonce)"), "key"),
        (source("x.set(op.key)"), "nonce"),
    ],
    ids=range(5),
)
def test_an_output_that_ignores_an_input_is_refused(cli, tmp_path, text, ignored):
    printed = cli("gen", saved(tmp_path, text), "-o", tmp_path / "d")
    assert (printed.code, f"ignores its {ignored}" in printed.err) == (2, True), printed.err


def check_random_descriptions(tmp_path, seeds):
    accepted = 0
    for seed in seeds:
        text = source(random_body(random.Random(seed)))
        try:
            program = trace(load_cipher(saved(tmp_path, text), None), Paper.variant)
        except InputError:
            # Only Python's own state, or a jump, can stand in the way.
            assert "# python" in text, text
        else:
            accepted += 1
            assert_means_its_python(program, text)
    assert 0.3 < accepted / len(seeds) < 0.9


def test_random_descriptions_mean_their_python_or_are_refused(tmp_path):
    check_random_descriptions(tmp_path, range(100))


@pytest.mark.long
def test_many_random_descriptions(tmp_path):
    check_random_descriptions(tmp_path, range(100, 1100))


@pytest.mark.parametrize("name", sampled(built_in(), *list(built_in())[::5]))
def test_a_built_in_description_passes_the_check_that_gen_spares_it(name):
    cipher = built_in()[name]
    assert trace(replace(cipher)).operations == trace(cipher).operations


@pytest.mark.long
@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("name", [n for n, cipher in built_in().items() if cipher.family == "aead"])
def test_so_does_its_form_for_the_paper(name, compact):
    cipher, form = built_in()[name], {"variant": Paper.variant, "compact": compact}
    assert trace(replace(cipher), **form).operations == trace(cipher, **form).operations
