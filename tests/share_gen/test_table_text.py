import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox.table import make_sbox
from sharesmith._share_gen.sbox.text.reader import read_table

PRESENT = [12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2]
WIDE = [(167 * x + 13) % 256 for x in range(256)]
FIVE = [(7 * x + 4) % 32 for x in range(32)]


def spell(values, form, gap=" "):
    return gap.join(form.format(value) for value in values)


def lines(form, values=PRESENT):
    return "".join(form.format(x, y) + "\n" for x, y in enumerate(values))


def grid(cell, gap, heading="", side=""):
    top = [f"{gap}{spell(range(16), heading, gap)}"] if heading else []
    rows = [spell(WIDE[16 * r : 16 * r + 16], cell, gap) for r in range(16)]
    rows = [f"{side.format(r, 16 * r)}{gap}{row}" if side else row for r, row in enumerate(rows)]
    return "\n".join(top + rows)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "box.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_table(path, **options)[0].table)

    return read


X, HEX, DEC = spell(range(16), "{:X}"), spell(PRESENT, "{:X}"), spell(PRESENT, "{}", ", ")
INVERSE = [PRESENT.index(y) for y in range(16)]
INV = spell(INVERSE, "{:X}")
VERILOG = "always @* case (x)\n{}default: y = {};\nendcase"
FORMS_OF_PRESENT = {
    "hex": HEX,
    "lower case": HEX.lower(),
    "decimal": spell(PRESENT, "{}"),
    "prefixed": spell(PRESENT, "0X{:02x}", ","),
    "binary": spell(PRESENT, "{:04b}"),
    "one a line": lines("{1}"),
    "four by four": "c 5 6 b\n9 0 a d\n3 e f 8\n4 7 1 2\n",
    "digits": "C56B90AD3EF84712\n",
    "digits in groups": "C56B 90AD 3EF8 4712",
    "digits in code": 'SBOX = "C56B90AD3EF84712"  # PRESENT',
    "digits under an index": "x 0123456789ABCDEF\nS(x) C56B90AD3EF84712",
    "digit pairs": bytes(PRESENT).hex(),
    "C": "#include <stdint.h>\n/* 4 bits, [1, 2]\n 0 1 2 */\nstatic const uint8_t s4[16] = {\n"
    + spell(PRESENT, "0x{:X}u", ", // 7\n")
    + ",\n};\nuint8_t f(int a, int b) { return s4[a & 15]; }",
    "C, mixed bases": "int s[] = {0xC, 5, 6, 11, 9, 0, 10, 0xd, 3, 14, 15, 8, 4, 7, 1, 2};",
    "C, two dimensions": "u8 s[2][8] = {{12,5,6,11,9,0,10,13},\n {3,14,15,8,4,7,1,2}};",
    "C, designated": "int s[16] = {" + lines("[{}] = {},") + "};",
    "Python": f'"""Table 1, 2."""\nS_1: list[int] = [{DEC}]  # 16 entries',
    "NumPy": f"s = np.array(({DEC}), dtype=np.uint8).reshape(4, 4)",
    "NumPy, printed": f"[{spell(PRESENT, '{:2}')}]",
    "Rust": f"const S: [u8; 16] = [{DEC}];",
    "dictionary": "S = " + str(dict(enumerate(PRESENT))),
    "JSON": json.dumps(PRESENT, indent=1),
    "JSON object": json.dumps({"name": "a 1", "sizes": [4, 4, 4, 4], "table": PRESENT}),
    "JSON strings": json.dumps([f"{value:x}" for value in PRESENT]),
    "JSON digits": json.dumps({"sbox": "C56B90AD3EF84712"}),
    "two rows": f"x {X}\nS(x) {HEX}",
    "two rows, bare": f"{X}\n{HEX}",
    "two rows, titled": f"Table 1: The 4 bit S-box\n\nx\t{X}\nS[x]\t{HEX}\nSee section 3.",
    "two rows, letter label": f"x {X}\nF {HEX}",
    "two rows, decimal": f"x,{spell(range(16), '{}', ',')}\n\u03c30(x),{DEC}",
    "Markdown": f"| x | {X.replace(' ', ' | ')} |\n{'|:-:' * 17}|\n|**S**|{HEX.replace(' ', '|')}|",
    "LaTeX": "\\begin{table}[h]\\caption{The S-box $S_{4}$, 16 entries}\\label{tab:1}\n"
    "\\begin{tabular}{|c|*{16}{c}|} % 17 columns\n\\hline\n"
    f"$x$ & {X.replace(' ', ' & ')} \\\\[2pt] \\hline\n$\\mathcal{{S}}_4[x]$ &\n"
    + spell(PRESENT, "\\texttt{{{:x}}}", " & ")
    + "\\\\\n\\hline\\end{tabular}\\end{table}",
    "CSV": "x,S(x)\n" + lines("{},{}"),
    "CSV, semicolons and quotes": 'sep=;\nMy box;;\n"in";"out"\n' + lines('"{}";"{:X}";') + ";;\n",
    "CSV, floats": lines("{}.0,{}.0"),
    "CSV from pandas": ",0\n" + lines("{},{}"),
    "CSV with two index columns": ",x,y\n" + lines("{0},{0},{1}"),
    "CSV sorted by value": "x,y\n" + "".join(f"{PRESENT.index(y)},{y}\n" for y in range(16)),
    "CSV numbered from 1": "".join(f"{x + 1}\t{y}\n" for x, y in enumerate(PRESENT)),
    "arrows": lines("{:x} \u2192 {:x}"),
    "equations": lines("S({:x}) = {:x}"),
    "S(x) above x": f"S(x) {HEX}\nx {X}",
    "letter label above x": f"F {HEX}\nx {X}",
    "rows sorted by value": f"S(a) {X}\na {spell(INVERSE, '{:X}')}",
    "value before index": "S(x),x\n" + lines("{1},{0}"),
    "output before input": "Output (hex)\tInput (hex)\n" + lines("{1:x}\t{0:x}"),
    "quoted value before index": '"S(x)","x"\n' + lines('"{1}","{0}"'),
    "value before index, sorted by value": "y x\n" + lines("{} {}", INVERSE),
    "value before index, from pandas": ",out,in\n" + lines("{0},{1},{0}"),
    "argument names the input": "y,T(y)\n" + lines("{1},{0}", INVERSE),
    "arrows out of order": lines("{1:x} -> {0:x}", INVERSE),
    "arrows on one line": lines("{:x}->{:x},").replace("\n", " "),
    "rows on one line": f"x {X} S(x) {HEX}",
    "a cell a line": f"x {X} S(x) {HEX}".replace(" ", "\n"),
    "labels on their own lines": f"x\n{X}\nS(x)\n{HEX}",
    "C, octal": f"int s[16] = {{{spell(PRESENT, '0{:o}', ', ')}}};",
    "C, octal with a suffix": f"int s[] = {{{spell(PRESENT, '0{:o}u', ', ')}}};",
    "C, padded decimal": f"int s[16] = {{{spell(PRESENT, '{:03}', ', ')}}};",
    "C, switch": "switch (x) {\n" + lines("case {}: return {};") + "default: return 0; }",
    "Python, octal": f"[{spell(PRESENT, '{:#o}', ', ')}]",
    "octal": spell(PRESENT, "{:03o}"),
    "bytes": f"S = {bytes(PRESENT)!r}",
    "C string": 'char s[] = "' + spell(PRESENT, "\\x{:02x}", "") + '";',
    "CSV with exponents": lines("{:.18e},{:.18e}"),
    "list with exponents": lines("{1:.2E}"),
    "Verilog, default": VERILOG.format(lines("4'h{:x}: y = 4'h{:X};", PRESENT[:15]), "4'h2"),
    "Verilog, idle default": VERILOG.format(lines("4'b{:04b} : y <= {};"), "4'bx"),
    "SystemVerilog array": "logic [3:0] S [16] = '{" + spell(PRESENT, "4'h{:x}", ", ") + "};",
    "VHDL, case": "port (x : in std_logic_vector(3 downto 0));\ncase x is\n"
    + lines('when x"{:X}" => y <= x"{:X}";', PRESENT[:15])
    + 'when others => y <= x"2";\nend case;',
    "VHDL, bits": lines('when "{:04b}" => y <= "{:04b}";') + "when others => y <= (others => 'X');",
    "VHDL, select": "with x select y <=\n"
    + lines('x"{1:X}" when x"{0:X}",', PRESENT[:15])
    + 'x"2" when others;',
    "VHDL, array": "type t is array (0 to 15) of std_logic_vector(3 downto 0);\n"
    + "constant S : t := ({});".format(spell(PRESENT, 'x"{:X}"', ", ")),
    "no-break spaces": HEX.replace(" ", "\u00a0"),
}


@pytest.mark.parametrize("form", FORMS_OF_PRESENT)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_form_gives_the_same_table(read, form, encoding):
    text = FORMS_OF_PRESENT[form]
    saved = text if encoding == "utf-8" else text.replace("\n", "\r\n")
    assert read(saved.encode(encoding)) == PRESENT


@pytest.mark.parametrize(
    "text",
    [
        grid("{:02x}", " "),
        grid("{}", ","),
        grid("{:02X}", " ", "{:x}", "{0:x}"),
        grid("{:02x}", "\t", "{:02x}", "{1:02x}"),
        grid("{:02x}", " | ", "x{:x}", "{0:x}x"),
        grid("{:02x}", " ", "_{:x}", "{0:x}_"),
        grid("{}", ";", "{}", "{0}"),
        grid("{:02x}", " ", "{:x}"),
        grid("{:02x}", " ", "", "{1:02x}:"),
        "y\nx\\y" + grid("{:02x}", " ", "{:x}", "{0:x}"),
        grid("{:02x}", ""),
        bytes(WIDE).hex(),
    ],
    ids=lambda text: text[:24],
)
def test_grids(read, text):
    assert read(text) == WIDE


def test_a_table_printed_as_two_pairs_of_rows(read):
    halves = [(range(16), FIVE[:16]), (range(16, 32), FIVE[16:])]
    text = "".join(f"x {spell(x, '{:x}')}\nS(x) {spell(y, '{:x}')}\n" for x, y in halves)
    assert read(text) == FIVE


def test_a_first_half_that_counts_up_is_not_taken_for_an_index(read):
    assert read("0 1 2 3 4 5 6 7\n8 9 a b d c f e") == [*range(12), 13, 12, 15, 14]


def test_a_default_fills_in_what_no_arm_names(read):
    arms = "3'd0, 3'd5: y = 1;\n3'd6: begin y = 2; end\n"
    assert read(VERILOG.format(arms, 3)) == [1, 3, 3, 3, 3, 1, 2, 3]


def test_labels_count_where_all_the_numbers_make_a_permutation(read):
    assert read("S(x),x\n3,1\n2,0\n") == [2, 3]


def test_one_array_is_taken_as_it_stands(read):
    for table in ([*range(16), *PRESENT], [*PRESENT, *INVERSE], [*range(16)]):
        assert read(str(table)) == table


def test_an_open_base_needs_the_flag(read):
    with pytest.raises(InputError, match=r"'10' could be decimal or hex.*--base 10 or --base 16"):
        read("3 10 11 3")
    assert read("3 10 11 3", base=10) == [3, 10, 11, 3]
    assert read("3 10 11 3", base=16) == [3, 16, 17, 3]
    assert read("3 10 11 3", bits_out=4) == [3, 10, 11, 3]
    assert read("[3, 10, 11, 3]") == [3, 10, 11, 3]
    assert read("3 10 200 3") == [3, 10, 200, 3]
    assert read(lines("{},{}", [14, 10] * 8)) == [14, 10] * 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("// nothing\n\n", "empty"),
        (spell(PRESENT[:15], "{:x}"), "15 entries.*power of two"),
        ("C56B90AD3EF8471", "15 entries"),
        ("7", "1 entries"),
        (spell(range(512), "{}"), "512 entries; the limit is 256"),
        ("0 1 -2 3", "entry 2 is -2"),
        ("0 1 \u22122 3", "entry 2 is -2"),
        ("[0, 1, 256, 3]", "entry 2 is 256.*8 output bits"),
        ("0 1 2 zz 4 5 6 7", "line 1: 'zz' is not a whole number"),
        ("0\n1\n2.5\n3", "line 3: '2.5' is not a whole number"),
        ("[0, 1,\n null, 3]", "'None' is not a whole number"),
        (f"s = [{DEC}]\ninverse = [{DEC}]", "line 2: 'inverse = .* Keep one array"),
        (f"int s[32] = {{{DEC}}};", "declared with 32 entries but holds 16"),
        (f"s = [{DEC}][::-1]", "::-1.* not part of a plain table"),
        (f"x {X}\nS {HEX}\nInv {HEX}", "'S' has 16, 'Inv' has 16.*Keep one S-box"),
        (f"x {X}\nS(x) {HEX[:-2]}", "'x' has 16, 'S.x.' has 15"),
        (f"{X.replace('5', '6')}\n{HEX}", "first row count up like an index"),
        (lines("{},{}").replace("\n7,", "\n6,"), "two columns, but the first is no index"),
        (lines("{0},{1},{1}"), "first column count up like an index"),
        (f"S0 {HEX}\nS1 {INV}", "'S0' has 16, 'S1' has 16"),
        (f"S(x) {HEX}\nS^-1(x) {INV}", "Keep one S-box"),
        (f"S0\n{HEX}\nS1\n{INV}", "line 3: 'S1' is not a whole number"),
        (f"x {X}\nS0 {HEX}\nx {X}\nS1 {INV}", "Keep one S-box"),
        (f"{HEX}\n{INV}", "hold 2 tables"),
        (f"{HEX}\n{INV}\n" * 4, "hold 8 tables"),
        ("S0,S1\n" + "".join(map("{},{}\n".format, PRESENT, INVERSE)), "hold 2 tables"),
        (f"int s[2][16] = {{{{{DEC}}}, {{{str(INVERSE)[1:-1]}}}}};", "hold 2 tables"),
        (f"{HEX}\n{X}", "no label says which"),
        (lines("{1},{0}"), "no label says which"),
        ("S(x),n\n" + lines("{},{}", INVERSE), "no label says which"),
        ("x,S(x)\n" + lines("{0},"), "inputs, but no values"),
        (lines("{0};"), "inputs, but no values"),
        (f"x {X}\nS(x)", "inputs, but no values"),
        (lines("{},{}").replace("\n7,13", "\n7,"), "line 8 has one number"),
        (lines("{},{}").replace("0,12", ",12"), "line 1 has one number"),
        ("x,y\n" + lines("{},{}").replace("0,12", "#DIV/0!,12"), "line 2: '#DIV/0!'"),
        ("x,y\n" + lines("{},{}").replace("0,12", "inf,12"), "line 2: 'inf'"),
        ("x,y\n" + lines("{},{}").replace("0,12", "n/a,12"), "line 2: 'n/a'"),
        ("x,y\n" + lines("{},{}") + "#N/A,3", "line 18: '#N/A'"),
        (f"x {X.replace('5', '6')}\nS(x) {HEX}", "line 1: the index has '6' where it lacks 5"),
        ("x,y\n" + lines("{},{}").replace("\n7,", "\n77,"), "line 9: the index has '77'"),
        (f"{X} {HEX}", "first half count up"),
        ("x\nS(x)\n" + lines("{}\n{}"), "odd places count up"),
        ("1.5e+00,2.5e+00\n", "'1.5e.00' is not a whole number"),
        ("the table follows", "no row of numbers"),
        ("0xc56b90ad3ef84712", "either end"),
        ("const uint64_t S = 0x21748FE3DA09B65CULL;", "either end"),
        ("#define S 0x21748FE3DA09B65C", "either end"),
        ("localparam [63:0] S = 64'h2174_8FE3_DA09_B65C;", "either end"),
        ("wire [63:0] S = {" + spell(PRESENT, "4'h{:x}", ", ") + "};", "first entry or the last"),
        (f"logic [3:0] S [15:0] = '{{{DEC}}};", "first entry or the last"),
        (f"type t is array (15 downto 0) of integer;\nS := ({DEC});", "first entry or the last"),
        (VERILOG.format(lines("{}: y = {};", PRESENT[:15]), 2), "input's width"),
        (VERILOG.format(lines("5'd{}: y = {};"), 2), "5 bits, but there is no arm for 0x10"),
        (VERILOG.format(lines("4'd{}: y = {};", [1] * 7) + "4'b1???: y = 1;", 2), "4'b1"),
        (VERILOG.format("[8:15]: y = 1;\n" + lines("4'd{}: y = {};", [1] * 7), 2), "line 2"),
        (VERILOG.format(lines("4'd{}: y = {};"), 2) + "\ncase (x)", "line 20: 'case .* Keep one"),
        ("00010001000100010001000100010001", "could be 32 entries or 16"),
        ("1 " * 70000, "larger than the limit"),
        (b"PK\x03\x04\x00\x00", "not a text file"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_tables_are_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_output_width():
    assert make_sbox("s", [0, 0]).bits_out == 1
    assert make_sbox("s", [0, 1, 5, 3]).bits_out == 3
    assert make_sbox("s", [0, 1, 5, 3], 6).bits_out == 6
    with pytest.raises(InputError, match=r"entry 2 is 5 .* beyond --bits-out 2"):
        make_sbox("s", [0, 1, 5, 3], 2)
    with pytest.raises(InputError, match="--bits-out must be a whole number from 1 to 8"):
        make_sbox("s", [0, 1], 9)


@settings(max_examples=300)
@given(data=st.data(), bits_in=st.integers(2, 6), bits_out=st.integers(1, 8))
def test_any_table_is_read_right_or_asks_for_the_base(tmp_path_factory, data, bits_in, bits_out):
    size = 1 << bits_in
    table = data.draw(st.lists(st.integers(0, 2**bits_out - 1), min_size=size, max_size=size))
    index = spell(range(size), "{}")
    text = data.draw(
        st.sampled_from(
            [
                str(table),
                spell(table, "{}"),
                spell(table, "{:#x}", "\n"),
                f"x {index}\nS(x) {spell(table, '{}')}",
                "x,y\n" + lines("{},{}", table),
            ]
        )
    )
    path = tmp_path_factory.getbasetemp() / "drawn.txt"
    path.write_text(text)
    try:
        sbox, _ = read_table(path)
    except InputError as error:
        assert "--base 10" in str(error)
        sbox, _ = read_table(path, base=10)
    assert list(sbox.table) == table


@settings(max_examples=300)
@given(st.text("0123456789abx \n,[](){}:=&\\-'\"S#", max_size=40))
def test_noise_is_a_table_or_an_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "noise.txt"
    path.write_text(text)
    try:
        sbox, _ = read_table(path)
    except InputError as error:
        assert "noise.txt" in str(error)
    else:
        assert len(sbox.table) == 1 << sbox.bits_in
