import subprocess

import numpy as np
import pytest

import sharesmith
from sharesmith._base.errors import InputError, ToolError
from sharesmith._masked_rtl.netlist.yosys import elaborate, synthesize
from support.rtl.every_cycle import simulate_bits
from support.rtl.verilog_files import labelled

USES = "library ieee; use ieee.std_logic_1164.all; use ieee.numeric_std.all;"
PAIR = "clk, x0, x1, rnd : in std_logic"
ROLES = {"clk": "clock", "x0": "0_0", "x1": "0_1", "rnd": "refresh"}


def entity(folder, body, declarations="", ports=PAIR, name="m", generics=""):
    """Write an entity whose declarations are in line 2, and whose body starts at line 3."""
    roles = (f'attribute SILVER of {p} : signal is "{role}";' for p, role in ROLES.items())
    attributes = f"attribute SILVER : string; {' '.join(roles)}" * (ports == PAIR)
    path = folder / f"{name}.vhd"
    path.write_text(
        f"{USES} entity {name} is {generics} port ({ports}); {attributes} end;\n"
        f"architecture rtl of {name} is {declarations} begin\n{body}\nend;\n",
        encoding="utf-8",
    )
    return path


@pytest.mark.parametrize(
    "body",
    [
        "t <= (x0 xor x1) xor x1;",
        "t <= (x0 xor x1) and '0';",
        "t <= x0 when x1 = '1' else x0;",
        "t <= (x0 and '0') or x1;",
        "t <= x0 xor rnd xor x1;",
        "process (all) variable v : std_logic; begin v := x0 xor x1; v := x0; t <= v; end process;",
        "process (clk) begin if rising_edge(clk) then t <= x0; u <= x1; end if; end process; "
        "w <= t nor u;",
    ],
)
def test_a_leak_that_a_simplifier_would_hide_is_found_at_its_line(tmp_path, body):
    file = entity(tmp_path, body, "signal t, u, w : std_logic;")
    result = sharesmith.verify(file)
    assert result.secure is False and result.probes[0].source == f"{file}:3"
    assert "GHDL read the VHDL" in result.scope and "GHDL" in result.tools.versions["ghdl"]


def test_no_leak_is_added_and_no_register_is_merged(tmp_path):
    body = """process (clk) variable v : std_logic; begin if rising_edge(clk) then
      v := x0 xor rnd; t <= v; u <= v; v := x1; assert (x0 xor x1) = '0'; end if; end process;
      w <= t xor x1; -- Größe: x0 xor x1"""
    file = entity(tmp_path, body, "signal t, u, w : std_logic;")
    assert sharesmith.verify(file, model="glitch").secure is True
    netlist = elaborate([file])
    assert {netlist.names[flip_flop.q] for flip_flop in netlist.flip_flops} == {"t", "u"}


EXPRESSIONS = [
    "a + b", "a - b", "resize(a * b, 6)", "a / (b or \"000001\")", "a mod (b or \"000001\")",
    "unsigned(signed(a) mod signed(b or \"000001\"))",
    "unsigned(signed(a) rem signed(b or \"000001\"))",
    "unsigned(abs signed(a))", "unsigned(-signed(a))", "a nand b", "a nor b", "a xnor b",
    "shift_left(a, i)", "shift_right(a, i)", "unsigned(shift_right(signed(a), i))",
    "rotate_left(a, i)", "rotate_right(a, i)", "minimum(a, b)", "maximum(a, b)",
    "unsigned(resize(signed(a(2 downto 0)), 6))", "a when signed(a) < signed(b) else b",
    "a when a >= b else b", "(xor a) & (and a) & (or b) & a(i + 1 downto i) & b(i)",
    "wide(5 + 11 * i downto 11 * i)", "table(i, j)", "written(5 downto 0)", "written(8 downto 3)",
    "chosen", "held", "count",
]  # fmt: skip
OPERATORS = """
  constant wide : unsigned(39 downto 0) := x"9c3a5e71d4";
  type grid is array (0 to 3, 0 to 2) of unsigned(5 downto 0);
  type colour is (red, green, blue);
  signal table : grid; signal i : natural range 0 to 3; signal j : natural range 0 to 2;
  signal written : unsigned(8 downto 0); signal state : colour;
  signal chosen, held : unsigned(5 downto 0); signal count : unsigned(5 downto 0) := "101100";"""
PROCESSES = """
  i <= to_integer(b(1 downto 0)); j <= 2 when b(3) = '1' else to_integer(b(2 downto 2));
  rows : for r in 0 to 3 generate columns : for c in 0 to 2 generate
    table(r, c) <= a + 3 * r + c; end generate; end generate;
  process (all) begin written <= a & "101"; written(2 * i + 2 downto 2 * i) <= b(5 downto 3);
    case a(1 downto 0) is when "00" => chosen <= b; when "10" => chosen <= not b;
      when others => chosen <= a; end case; end process;
  process (clk, rst) begin
    if rst = '0' then state <= green; held <= "010011";
    elsif rising_edge(clk) then case state is
      when red => state <= green; held <= a;
      when green => if a(0) = '1' then state <= blue; end if;
      when blue => state <= red; held <= held xor b; end case; end if; end process;
  process (clk) begin if rising_edge(clk) then count <= count + 1; end if; end process;"""


def test_the_netlist_computes_what_ghdls_simulator_does(tmp_path, rng):
    width = 6 * len(EXPRESSIONS)
    body = "".join(f"y({6 * k + 5} downto {6 * k}) <= {e};\n" for k, e in enumerate(EXPRESSIONS))
    ports = "clk, rst : in std_logic; a, b : in unsigned(5 downto 0)"
    ports += f"; y : out unsigned({width - 1} downto 0)"
    file = entity(tmp_path, body + PROCESSES, OPERATORS, ports)
    bits = {name: rng.integers(2, size=(1, 200, 6), dtype=np.uint8) for name in "ab"}
    bits["rst"] = (np.arange(200) % 50 > 0).astype(np.uint8).reshape(1, 200, 1)
    rows = zip(*(("".join(map(str, row[::-1])) for row in bits[n][0]) for n in bits), strict=True)
    steps = "".join(f'step("{a}", "{b}", \'{rst}\');' for a, b, rst in rows)
    (tmp_path / "tb.vhd").write_text(f"""{USES} use std.textio.all; entity tb is end;
      architecture t of tb is signal clk, rst : std_logic := '0';
        signal a, b : unsigned(5 downto 0) := o"00"; signal y : unsigned({width - 1} downto 0);
      begin u : entity work.m port map (clk, rst, a, b, y); process
        procedure step(p, q : unsigned; r : std_logic) is begin a <= p; b <= q; rst <= r;
          wait for 1 ns; write(output, to_string(y) & LF);
          clk <= '1'; wait for 1 ns; clk <= '0'; end;
      begin {steps} wait; end process; end;""")
    command = ["ghdl", "-c", "--std=08", "m.vhd", "tb.vhd", "-r", "tb", "--ieee-asserts=disable"]
    expected = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    found = simulate_bits(elaborate([tmp_path / "tb.vhd", file], "M"), bits).outputs["y"][0]
    wrong = found != np.array([list(map(int, line[::-1])) for line in expected])
    assert {EXPRESSIONS[bit // 6] for bit in np.flatnonzero(wrong.any(axis=0))} == set()


def test_packages_in_any_order_generics_and_declared_names(cli, tmp_path):
    (package := tmp_path / "p.vhdl").write_text(
        "\ufeffpackage p is\r\nconstant LOW : natural := 5; end;\r\n", encoding="utf-8"
    )
    ports = "input : in std_logic_vector(6 downto 5); output : out std_logic"
    inner = entity(tmp_path, "output <= input(5) xor input(6);", "", ports, "reg")
    ports = "A0 : in std_logic_vector(6 downto 5); A1 : in std_logic_vector(1 to 2)"
    body = "u : entity work.reg port map (Both, open); Both <= A0(work.p.LOW) & A1(N);"
    declared = "signal Both : std_logic_vector(0 to 1);"
    top = entity(tmp_path, body, declared, ports, generics="generic (N : natural := 1);")
    roles = "--role", "A0=[1:0]_0", "--role", "A1=[1:0]_1"
    assert cli("verify", top, inner, package, *roles).code == 0
    leak = cli("verify", package, inner, top, *roles, "-D", "N=2")
    assert leak.code == 1 and all(word in leak.out for word in ("A0[5]", "A1[2]", "reg.vhd:3"))


def test_a_port_keeps_its_declared_indices_behind_a_type_or_a_generic(tmp_path):
    (package := tmp_path / "p.vhd").write_text(f"""{USES} package p is
      subtype up is std_logic_vector(0 to 3); subtype again is up;
      subtype down is unsigned(4 downto 1); type bits is array (natural range <>) of std_logic;
      type fixed is array (1 to 4) of std_logic;
      type pair is array (0 to 1) of unsigned(1 downto 0); end;""")
    ports = """a : in work.p.again; b : in std_logic_vector(N - 4 to N - 1); c : in work.p.down;
      d : in work.p.bits(0 to N - 1); e : in work.p.fixed; f : in work.p.pair;
      g : in unsigned(N - 1 downto 0); y : out std_logic_vector(0 to 6)"""
    body = "y <= a(1) & b(1) & c(1) & d(1) & e(1) & f(1)(1) & g(1);"
    top = entity(tmp_path, body, "", ports, generics="generic (N : natural := 4);")
    netlist = elaborate([package, top])
    names = [netlist.names[net] for net in reversed(netlist.ports["y"].nets)]
    assert names == [f"{port}[1]" for port in "abcdefg"]


def test_vhdl_and_verilog_instantiate_each_other_and_library_cells(tmp_path):
    ports = "a, b : in std_logic; y : out std_logic"
    declared = f"component XOR2 is port ({ports.upper()}); end component;"
    declared += f"component Inner is port ({ports}); end component; signal t : std_logic;"
    body = "u : XOR2 port map (a, '1', t); v : Inner port map (t, b, y);"
    middle = entity(tmp_path, body, declared, ports, "middle")
    inner = tmp_path / "inner.v"
    inner.write_text("module Inner (input a, b, output y);\nassign y = a & b;\nendmodule")
    top = labelled(tmp_path, "wire t; middle u (.a(x0), .b(x1), .y(t));", "input x0, x1")
    assert sharesmith.verify([middle, top, inner]).probes[0].source == f"{inner}:2"
    assert synthesize([inner, middle], "MIDDLE").ports.keys() == {"a", "b", "y"}


def test_two_architectures_are_not_taken_for_one(tmp_path):
    ports = "a, b : in std_logic; y : out std_logic"
    body = "y <= a; end; architecture leaky of e is begin y <= a xor b;"
    inner = entity(tmp_path, body, "", ports, "e")
    body = "u : entity work.e(leaky) port map (x0, x1, open);"
    assert sharesmith.verify([entity(tmp_path, body), inner]).secure is False
    body += "v : entity work.e(rtl) port map (x0, x1, open);"
    with pytest.raises(InputError, match=r"e\.vhd:1: GHDL gives two different units"):
        elaborate([entity(tmp_path, body), inner])


def test_a_clock_gate_keeps_its_latch(tmp_path, rng):
    body = """process (clk, en) begin if clk = '0' then held <= en; end if; end process;
      gated <= clk and held;
      process (gated) begin if rising_edge(gated) then q <= d; end if; end process;"""
    ports = "clk, en, d : in std_logic; q : out std_logic"
    netlist = elaborate([entity(tmp_path, body, "signal held, gated : std_logic;", ports)])
    bits = {name: rng.integers(2, size=(1, 40, 1), dtype=np.uint8) for name in ("en", "d")}
    expected = [0]
    for enable, d in zip(bits["en"].flat, bits["d"].flat, strict=True):
        expected.append(d if enable else expected[-1])
    assert list(simulate_bits(netlist, bits).outputs["q"].flat) == expected[:-1]


def test_an_output_that_is_never_assigned_is_left_out(tmp_path):
    file = entity(tmp_path, "y <= a;", ports="a : in std_logic; y, spare : out std_logic")
    assert list(elaborate([file]).ports) == ["a", "y"]


WIDE = "signal w : std_logic_vector(39 downto 0); signal t : std_logic;"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("t <= x0 xor;", r"m\.vhd:3: .*GHDL cannot take"),
        ("u : entity work.absent;", r"m\.vhd:3: .*absent.*Give the file"),
        ("t <= x0 when rnd = '1' else 'X';", r"m\.vhd:2: an undefined value"),
        (
            "with rnd select w <= (others => x0) when '1', (others => 'X') when others;",
            r"m\.vhd:2: an undefined value .* for w",
        ),
        ("t <= x0 when rnd = '1' else 'Z';", r"m\.vhd:3: a three-state"),
        ("t <= x0; t <= x1;", r"m\.vhd:\d: .*(multiple|more than one)"),
        ("end; architecture other of m is begin", r"m\.vhd:3: m has another architecture"),
        ("end; entity M is", r"m\.vhd:3: the entity M is also defined"),
        ("end; entity n is", "Give --top one of: m, n"),
        ("end; package p is end; package p is", r"m\.vhd:3: .*also defined"),
    ],
)
def test_bad_vhdl_is_refused_with_its_line(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        elaborate([entity(tmp_path, body, WIDE)])


def test_flags_that_do_not_fit_and_an_absent_ghdl_get_the_fix(tmp_path, monkeypatch):
    file = entity(tmp_path, "")
    with pytest.raises(InputError, match=r"no entity mm.*one of: m"):
        elaborate([file], "mm")
    with pytest.raises(InputError, match="sets a generic of the top"):
        elaborate([file], define={"N": "1"})
    with pytest.raises(InputError, match="Leave out --include"):
        elaborate([file], include=[tmp_path])
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match="apt-get install ghdl"):
        elaborate([file])
