"""A program is read as its language means it, or refused. Numbers are never picked out of it."""

import json
import random
import subprocess

import pytest

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox.text.reader import read_table

NOT_PLAIN = "not part of a plain table.*Keep one array or case statement"
NAME = "could be (a name|names)"
ARRAY = "int s[4] = {1, 2, 3, 0};\n"
ARMS = "2'd0: y = 1;\n2'd1: y = 2;\n2'd2: y = 3;\n2'd3: y = 0;\n"
CASES = "case 0: return 1;\ncase 1: return 2;\ncase 2: return 3;\ncase 3: return 0;\n"
WHENS = 'when "00" => y <= "01";\nwhen "10" => y <= "10";\nwhen others => y <= "11";\n'
ENTITY = """library ieee; use ieee.std_logic_1164.all;
entity box is port (x : in std_logic_vector({0} downto 0); -- the input
  y : out std_logic_vector({1} downto 0));
end box;
architecture rtl of box is
"""


def read(folder, text, name="box.txt", **options):
    (folder / name).write_text(text)
    return list(read_table(folder / name, **options)[0].table)


REFUSED = [
    ("txt", "wire b0, b1, b2, b3;", NOT_PLAIN),
    ("txt", "input a, b, c, d;", NOT_PLAIN),
    ("txt", "logic\n b0,\n b1,\n b2,\n b3;", NOT_PLAIN),
    ("txt", "xor b0 b1 b2 b3", NAME),
    ("txt", ".inputs a b c d\n.names 1 0", NOT_PLAIN),
    ("txt", "S = [b0, b1, b2, b3]", NAME),
    ("txt", "S = b0, b1, b2, b3", NOT_PLAIN),
    ("txt", "b0 = 1\nb1 = 2\nb2 = 3\nb3 = 0", NOT_PLAIN),
    ("py", "S = [0, 1, dead, 3]", "'dead' is " + NOT_PLAIN),
    ("c", "int s[4] = {a, b, c, d};", NAME),
    ("c", "int s[4] = {1, 2, each, 0};", NAME),
    ("c", "#define a 11\nint s[] = {0,1,2,3,4,5,6,7,8,9,a,11,12,13,14,15};", NAME),
    ("s", "eor 1, 2\neor 3, 0", NOT_PLAIN),
    *[
        (suffix, form.format(expression), "not part of a plain table|not a whole number")
        for expression in ["1 << 2", "0xf ^ 3", "1 | 2", "3 & 1", "1 + 2", "3 - 1", "7 % 4", "~1"]
        for suffix, form in [
            ("c", "int s[] = {{0, 1, {}}};"),
            ("c", "int s[] = {{0, 1, 2, {}\n}};"),
            ("py", "S = [0, 1, {}]"),
            ("rs", "const S: &[u8] = &[0, 1, {}];"),
            ("txt", "0, 1, {}"),
            ("txt", "0, 1, 2, {}"),
        ]
    ],
    ("txt", "S = [0, 1, 2, 6 // 2\n]", "'// 2' is " + NOT_PLAIN),
    ("txt", "0, 1, 2, 6 // 2", "'//' is not a whole number"),
    ("txt", "0 1 2 * 3", "'2 . 3' is not a whole number"),
    ("txt", '"""Table 1, 0."""', "the table is empty"),
    ("txt", "1, 2, 3, 0\nreversed(S)", NOT_PLAIN),
    ("txt", "db 1,2,3,0\ntimes 4 db 0", NOT_PLAIN),
    ("v", "assign s = {1, 2, 3, 0};", "first entry or the last"),
    ("txt", "x ^ 1, 2, 3, 0", NOT_PLAIN),
    ("txt", "reverse(\n1, 2, 3, 0\n)", NOT_PLAIN),
    ("txt", "[1, 2, 3, 0][::-1]", NOT_PLAIN),
    ("txt", "if False:\n    S = [1, 2, 3, 0]", NOT_PLAIN),
    ("py", "S = [1, 2, 3, 0][::-1]", NOT_PLAIN),
    ("py", "S = sorted([1, 2, 3, 0])", NOT_PLAIN),
    ("py", "S = [x ^ 1 for x in (1, 2, 3, 0)]", NOT_PLAIN),
    ("py", "S = {1, 2, 3, 0}", NOT_PLAIN),
    ("py", "S = np.array([[1, 2], [3, 0]]).T", NOT_PLAIN),
    ("py", "S = np.array([1, 2, 3, 0], dtype=bool)", NOT_PLAIN),
    ("py", "S = SBox([1, 2, 3, 0], big_endian=False)", NOT_PLAIN),
    ("py", "S = [1, 2, 3, 0]\nS.reverse()", "line 2: 'S.reverse..' is " + NOT_PLAIN),
    ("py", "S = [1, 2, 3, 0]\nS[0] = 3", "line 2"),
    ("py", "S = [1, 2, 3, 0]\ndef f(x):\n    return S[x] ^ 1", "line 2"),
    ("py", "S = {0: 1, 1: 2, 2: 3, 3: 0, 1: 3}", "the index has '1'"),
    ("py", "S = [1, 2, 3, 0", "not valid Python"),
    ("py", "S = [" + "1+" * 900 + "1]", "nested too deeply|not valid Python"),
    ("json", '{"0": 1, "1": 2, "1": 3, "3": 0}', "the index has '1' where it lacks 2"),
    ("json", '{"table": [1, 0], "table": [0, 1]}', "holds 2 tables"),
    ("json", '{"table": [1, 0],}', "not valid JSON"),
    ("json", "[true, false]", "'True' is not a whole number"),
    ("c", f"#if 0\n{ARRAY}#endif", "line 1: '#if 0'"),
    ("c", "int s[] = {\n#if 0\n1, 2,\n#else\n3, 0\n#endif\n};", "line 2: '#if 0'"),
    ("txt", "#if 0\n1, 2, 3, 0\n#endif", "line 1: '#if 0'"),
    ("c", ARRAY + "void init(void) { s[0] = 3; }", "line 2: 'void init"),
    ("c", ARRAY + "int f(int x) { return s[x] ^ 1; }", "line 2: 'int f"),
    ("c", "int f(int x) { return (x & 1) ^ (x >> 1, 2, 3, 0); }", NOT_PLAIN),
    ("c", "int s[] = {1, 2, [6] = 3, 0};", NOT_PLAIN),
    ("c", "int s[] = {[1] = 1, [2] = 2, [3] = 3, [4] = 0};", "where it lacks 0"),
    ("c", "int s[8] = {[0] = 1, [1] = 2, [2] = 3, [3] = 0};", "declared with 8 entries"),
    ("c", "int s[] = {[0 ... 1] = 2, [2 ... 3] = 1};", NOT_PLAIN),
    ("c", "int s[][4] = {{1, 2}, {3, 0}};", "holds 2 . 2"),
    ("c", "#define N 8\nint s[N] = {1, 2, 3, 0};", "declared with 8 entries but holds 4"),
    ("c", "int s[] = {'1', '2', '3', '0'};", NOT_PLAIN),
    ("cpp", "std::array<int, 0x8> s = {1, 2, 3, 0};", "declared with 0x8 entries"),
    ("rs", "const S: [u8; 4] = [1, 2, 3, 0].map(flip);", NOT_PLAIN),
    ("c", f"switch (x ^ 1) {{\n{CASES}}}", NOT_PLAIN),
    ("c", f"int f(int x) {{ x = ~x; switch (x) {{\n{CASES}}} }}", NOT_PLAIN),
    ("c", f"switch (x) {{\n{CASES.replace('return', 'y =')}}}", "line 3: 'case 1"),
    ("v", f"case (~x)\n{ARMS}endcase", NOT_PLAIN),
    ("v", f"case ({{x[0], x[1]}})\n{ARMS}endcase", NOT_PLAIN),
    ("v", f"case (x)\n{ARMS}endcase\nassign z = ~y;", "line 7: 'assign z"),
    ("v", f"if (inverse) y = x; else case (x)\n{ARMS}endcase", NOT_PLAIN),
    ("v", ARMS.replace("y = 3", "z = 3"), "line 3: 'z = 3"),
    ("v", ARMS.replace("y = 3", "y = 2'd7"), "2'd7 does not fit its size"),
    ("v", ARMS.replace("y = 3", "y = 2'bxx"), "give this arm a number"),
    ("sv", "logic [1:0] S [4] = '{1, 2, 7, 0};", "wider than"),
    ("vhd", f"case x is\n{WHENS}end case;\nz <= not y;", "line 6: 'z <= not y"),
    ("vhd", f"case not x is\n{WHENS}end case;", NOT_PLAIN),
    ("vhd", "constant S : t(3 downto 0) := (1, 2, 3, 0);", NOT_PLAIN),
    (
        "vhd",
        ENTITY.format(1, 1) + "signal b0, b1, b2, b3 : bit;\nbegin b0 <= not x(0); end;",
        NOT_PLAIN,
    ),
]


@pytest.mark.parametrize(("suffix", "text", "message"), REFUSED, ids=lambda value: value[:40])
def test_code_that_computes_is_refused(tmp_path, suffix, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, f"box.{suffix}")


def test_python_is_never_run(tmp_path):
    with pytest.raises(InputError, match=NOT_PLAIN):
        read(tmp_path, f"S = [1, 0]\nopen({str(tmp_path / 'ran')!r}, 'w')", "box.py")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "text",
    [
        "S = {1, a, 4, c, 6, f, 3, 9, 2, d, b, 7, 5, 0, 8, e}",
        "S = (1, A, 4, C, 6, F, 3, 9, 2, D, B, 7, 5, 0, 8, E).",
        "Table 1: The S-box.\n{1, a, 4, c, 6, f, 3, 9, 2, d, b, 7, 5, 0, 8, e}",
        "S = 1 a 4 c 6 f 3 9 2 d b 7 5 0 8 e",
        "S = 1A4C6F392DB7508E",
        "```\n[1 10 4 12 6 15 3 9 2 13 11 7 5 0 8 14]\n```",
    ],
)
def test_the_notation_of_papers_is_no_program(tmp_path, text):
    assert read(tmp_path, text) == [1, 10, 4, 12, 6, 15, 3, 9, 2, 13, 11, 7, 5, 0, 8, 14]


def forms(table, bits_in, bits_out, rng):
    """Yield a file's suffix and text for each form, with keyed entries in a random order."""
    size = len(table)
    pairs = rng.sample(list(enumerate(table)), size)

    def each(form, items=pairs):
        return "".join(form.format(x=x, y=y, n=bits_in, m=bits_out) + "\n" for x, y in items)

    def listed(*spellings, gap=", "):
        return gap.join(rng.choice(spellings).format(y) for y in table)

    in_c = listed("{}", "{:#x}", "0{:o}", "{}u", "{:#b}", "{} /* 7, */")
    yield "h", f"#ifndef S_H\n#define S_H\n#define N {size}\nint s[N] = {{{in_c}}};\n#endif"
    yield "c", f"int s[{size}] = {{\n{each('[{x}] = {y}, // when, 1')}}};"
    yield "c", f"int f(int x) {{ switch (x) {{\n{each('case {x}: return {y};')}}} return 0; }}"
    arms = each("case {x:#x}: y = {y}; break;")
    yield "c", f"int f(int x) {{ int y; switch (x) {{\n{arms}}} return y; }}"
    in_rust = listed("{:03}", "{:#x}_u8", "{:#o}", "{:#b}")
    yield "rs", f"#[rustfmt::skip]\npub static S: [u8; {size}] = [{in_rust},];"
    yield "py", f"import numpy as np\nS = np.array([{listed('{}', '{:#b}')}], np.uint8)"
    yield "py", f"S = {dict(pairs)}\n\n\ndef s(x):\n    return S[x]"
    yield "py", f"S = {bytes(table)!r}"
    yield "py", f"S = bytes.fromhex({bytes(table).hex(' ')!r})"
    yield "json", json.dumps(dict(pairs))
    yield "json", json.dumps({"name": "box", "values": table})
    common = max(table, key=table.count)
    others = [(x, y) for x, y in pairs if y != common] or pairs[:1]
    if {x for x, _ in others} != set(range(len(others))):
        arms = each("{n}'d{x}: y = {m}'h{y:x};", others)
        yield "v", f"always @* case (x)\n{arms}default: y = {common};\nendcase"
    arms = each('when "{x:0{n}b}" => y <= "{y:0{m}b}"; -- 1 2')
    process = f"begin process (x) begin case x is\n{arms}end case; end process; end rtl;"
    yield "vhd", ENTITY.format(bits_in - 1, bits_out - 1) + process
    selected = each('"{y:0{m}b}" when "{x:0{n}b}",')
    yield "vhd", f'with x select y <=\n{selected}"-" when others;'
    yield "sv", f"localparam logic [{bits_out - 1}:0] S [{size}] = '{{{listed('{}')}}};"
    yield "txt", listed("{:#x}", gap=rng.choice([" ", ",", "; ", " | ", "\t"]))
    yield "txt", each("{x:#x} -> {y:#x}")
    yield "txt", each("S({x}) = {y:#x}")
    yield "csv", "input;output\n" + each("{x};{y:#x}")
    index = " & ".join(map(str, range(size)))
    yield "tex", f"$x$ & {index} \\\\ \\hline\n$S(x)$ & {listed('{:#x}', gap=' & ')} \\\\"
    yield "md", f"| x | {index} |\n|---|\n| S(x) | {listed('{:#x}', gap=' | ')} |".replace("&", "|")


@pytest.mark.parametrize("seed", range(24))
def test_random_tables_are_read_back_from_every_form(tmp_path, seed):
    rng = random.Random(seed)
    bits_in, bits_out = 1 + seed % 8, rng.randint(1, 8)
    table = [rng.randrange(1 << bits_out) for _ in range(1 << bits_in)]
    for suffix, text in forms(table, bits_in, bits_out, rng):
        assert read(tmp_path, text, f"box.{suffix}") == table, text


def test_c_is_read_as_the_compiler_reads_it(tmp_path):
    rng = random.Random(1)
    table = [rng.randrange(64) for _ in range(16)]
    for suffix, text in forms(table, 4, 6, rng):
        if suffix in ("c", "h"):
            entry = "f(x)" if "switch" in text else "s[x]"
            main = f'int main(void) {{ for (int x = 0; x < 16; x++) printf("%d ", {entry}); }}'
            (tmp_path / "main.c").write_text(f"#include <stdio.h>\n{text}\n{main}")
            subprocess.run(["cc", "main.c", "-o", "main"], cwd=tmp_path, check=True)
            printed = subprocess.check_output([tmp_path / "main"]).split()
            assert read(tmp_path, text, f"box.{suffix}") == list(map(int, printed))
