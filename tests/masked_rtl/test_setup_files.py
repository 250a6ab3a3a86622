"""Set-up files: what they mean, what is refused, and runs simulated under them."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._masked_rtl.setup.files import read_setup
from sharesmith._masked_rtl.setup.files.prolead import with_prolead_power_up
from sharesmith._masked_rtl.simulate.bit_parallel import unslice_runs
from sharesmith._masked_rtl.simulate.function import UnmetOutputError, require_function
from sharesmith._masked_rtl.simulate.runs import RunSimulator, draw_secrets
from support.setup_files import CORE, TOML, configuration, edited, step

WIRES = r"""
module wires(input clk, input [0:3] up, input [3:0] \a[1] , b, input [7:0] c, output [3:0] y);
  assign y = {up[0], up[1], up[2], up[3]} ^ \a[1] ^ b & c[3:0];
endmodule
"""
WIRES_TOML = """
cycles = 6
secrets.x = { bits = 8, shares = 2 }
[inputs]
clk = "clock"
"up[0:3]" = { 0 = 9, 1 = "x.0 high first" }
'\\a[1][3:0]' = [0, "x.1[7:4]", "x.1[3:0]"]
b = { 0 = "mask.m", 1 = "fresh", 3 = ["~x.1[3:0]", "mask.m"] }
"{c[3:0], c[7:4]}" = ["public", 0x1f, "16'h3412 low first", "mask"]
"""


def netlist_of(folder, text):
    (file := folder / "design.v").write_text(text)
    return elaborate([file])


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    return netlist_of(tmp_path_factory.mktemp("core"), CORE)


@pytest.fixture(scope="module")
def wires(tmp_path_factory):
    return netlist_of(tmp_path_factory.mktemp("wires"), WIRES)


@pytest.fixture
def read(tmp_path, core):
    def read(text, netlist=core, encoding="utf-8"):
        (file := tmp_path / "setup").write_bytes(text.encode(encoding))
        return read_setup(file, netlist)

    return read


def simulated(netlist, run, secrets, **options):
    """Return each port's values by cycle and run."""
    ports = [port for port in netlist.ports.values() if port.name != netlist.clock]
    simulator = RunSimulator(netlist, run, [net for port in ports for net in port.nets])
    watched = simulator.run(secrets, watch=range(run.cycles), **options).watched
    bits = np.array([unslice_runs(watched[cycle], len(secrets)) for cycle in range(run.cycles)])
    parts = np.split(bits, np.cumsum([len(port.nets) for port in ports]), axis=2)
    return {p.name: part @ (1 << np.arange(len(p.nets))) for p, part in zip(ports, parts)}  # noqa: B905


def test_each_kind_of_value_reaches_its_bits_in_its_cycle(read, wires, rng):
    secrets = rng.integers(0, 2, (300, 8), np.uint8)
    x = secrets @ (1 << np.arange(8))
    run = read(WIRES_TOML, wires)
    seen = simulated(wires, run, secrets)
    up, a, b, c = (seen[name] for name in ("up", "a[1]", "b", "c"))
    assert (up[0] == 9).all() and (up[1] ^ a[1] == x >> 4).all() and (up[5] ^ a[5] == x & 15).all()
    assert (seen["y"] == up ^ a ^ b & c).all()
    assert (b[3] == a[2] ^ 15).all() and (b[4] == b[0]).all() and (b[5] == b[4]).all()
    assert [set(c[cycle]) for cycle in (1, 2, 3)] == [{0xF1}, {0x21}, {0x43}]
    assert (c[5] == c[4]).all() and len(set(c[4])) > 100 < len(set(c[0]))
    for first, second in ((b[0], b[1]), (b[1], b[2]), (a[1], a[2]), (a[2], x & 15), (up[1], a[2])):
        assert len(set(first ^ second)) == 16
    assert run.sharings == (("up", "{a[1], b}"),)

    plain = simulated(wires, run, secrets, masks_on=False)
    assert (plain["up"][1] == x >> 4).all() and not plain["a[1]"].any()
    assert not plain["b"][:3].any() and not plain["c"][4].any() and plain["c"][0].any()


def test_a_toml_file_asks_for_the_strongest_claim_unless_it_says_otherwise(read, core):
    run = read(TOML.partition("[classes]")[0])
    assert [each.secret for each in run.classes] == [(None, None), (0, 0)]
    assert (run.model, run.classes_only, run.excluded) == (None, False, frozenset())
    assert run.probed_cycles == {0, 1, 2, 3} and [bit.cycle for bit in run.outputs] == [2]
    asks = (
        'model = "glitch"\norder = 2\nprobe = [0, "2-3"]\nonly_classes = true\nexclude = ["q."]\n'
    )
    run = read(asks + TOML)
    assert (run.model, run.order, run.classes_only) == ("glitch", 2, True)
    assert run.probed_cycles == {0, 2, 3}
    assert run.excluded == {*core.ports["q0"].nets, *core.ports["q1"].nets}


def test_a_complemented_output_share_inverts_the_result(read, core):
    require_function(core, read(edited(TOML, '"q1"', '"~q1"', "y = 1", "y = 0")))
    with pytest.raises(UnmetOutputError):
        require_function(core, read(edited(TOML, '"q1"', '"~q1"')))


@pytest.mark.parametrize(
    ("changes", "line", "message"),
    [
        (("rst =", "Rst ="), 7, "no port 'Rst'. Did you mean 'rst'?"),
        (("key =", '"key[1:0]" ='), 11, "key has no bit 0. Keep within key[2:1]"),
        (("key = 1\n", ""), 6, "key of core is left out in cycle 0. Every input needs a role"),
        (
            ("spare = 0", 'spare = 0\n"d[2]" = { 3 = 1 }'),
            14,
            "d[2] has two roles, here and on line 10",
        ),
        (("spare = 0", "spare = 0\nrnd = 0"), 14, "given twice"),
        (("spare = 0", "spare = 0\nclk = 0"), 14, "is the clock"),
        (("spare = 0", "spare = 0\ndone = 0"), 14, "done is an output"),
        (('"fresh"', '"clock"'), 12, "rnd is data"),
        (('"fresh"', "fresh"), 12, "Put words and slices in quotes"),
        (('"fresh"', '"frsh"'), 12, "Did you mean 'fresh'?"),
        (("key = 1", "key = 4"), 11, "does not fit in 2 bits"),
        (("key = 1", 'key = "2\'b1$"'), 11, "no open digits"),
        (("key = 1", "key = { 1 = 0 }"), 11, "no value in cycle 0"),
        (("key = 1", "key = { 0 = [0, 1], 1 = 0 }"), 11, "two values in cycle 1"),
        (("key = 1", "key = { 0 = 1, 4 = 0 }"), 11, "the run ends with cycle 3"),
        (("key = 1", 'key = [\n0,\n"x.2",\n]'), 13, "x.0 to x.1"),
        (("spare = 0", 'spare = "x.0"'), 13, "low first"),
        (('"x.1"', '"mask"'), 9, "No input gets share 1 of x[0]"),
        (("shares = 2", "shares = 3"), 10, "No input gets share 2"),
        (('"x.1"', '"x.0"'), 10, "the very same share or mask"),
        (('"fresh"', '"mask.m"', "spare = 0", 'spare = "mask.m"'), 13, "the very same"),
        (("[inputs]", "k = { bits = 1, shares = 2 }\n[inputs]"), 6, "a share of k[0]"),
        (("ones =", "same = { x = 3 }\nones ="), 18, "do not differ"),
        (("y = 1 }", "z = 1 }"), 19, "no key 'z'"),
        (("cycles = 4", "cycles = 4\nprobe = []"), 2, "No cycle is probed"),
        (("cycles = 4", 'cycles = 4\nprobe = "1-4"'), 2, '"0-3"'),
        (("cycles = 4", 'cycles = 4\nexclude = [".*"]'), 2, "no gate or flip-flop to probe"),
        (("cycles = 4", 'cycles = 4\nexclude = ["qq"]'), 2, "No net of core"),
        (("cycles = 4", 'cycles = 4\nmodel = "glich"'), 2, "standard, glitch, transition"),
        (("cycles = 4", 'cycles = 4\nguesses = ["rnd is fresh"]'), 2, "still a draft"),
        (("cycles = 4", "format = 2\nnew = 1"), 1, "format 1"),
        (("cycles = 4", "cycle = 4"), 1, "Did you mean 'cycles'?"),
        (("en = [0, 1, 0]", "en = 0"), 16, "done is not 1"),
    ],
)
def test_a_fault_in_toml_gets_its_line_and_a_fix(read, changes, line, message):
    with pytest.raises(InputError, match=f"setup:{line}: .*{re.escape(message)}"):
        read(edited(TOML, *changes))


def test_a_share_may_be_on_two_inputs_if_that_is_said(read):
    run = read(edited(TOML, "key = 1", 'key = [0, "x.1 again"]'))
    assert run.sharings == (("d[1:0]", "{d[3:2], key}"),)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (("y = 1 }", "y = 0 }"), "class ones, core gives y = 0x1 in cycle 2, .* not 0x0"),
        (("key = 1", "key = 2"), "expected output is not met"),
        (("key = 1", 'key = "mask"', ", y = 1", ""), "depends on the masks"),
        (('"q0", "q1"', '"q0"', ", y = 1", ""), "depends on the masks"),
        (('when = "done"', "cycle = 1", ", y = 1", ""), "same whatever the secret"),
        (("rst = [1, 0]", "rst = 1", "y = { shares", "# ", ", y = 1", ""), "is idle"),
        (("cycles = 4", "cycles = 4\nprobe = 0"), "no share in any cycle that is probed"),
    ],
)
def test_a_core_that_does_not_work_under_its_setup_is_refused(read, core, changes, message):
    run = read(edited(TOML, *changes))
    with pytest.raises(InputError, match=message):
        require_function(core, run)


@pytest.mark.parametrize("text", [TOML, configuration()], ids=["toml", "json"])
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    clean = read(text)
    assert read(text.replace("\n", "\r\n"), encoding="utf-8-sig") == clean
    assert read(text, encoding="utf-16") == clean


@pytest.mark.parametrize("text", [TOML, WIRES_TOML, configuration()], ids=["toml", "wires", "json"])
def test_no_edit_of_a_file_gives_a_traceback(read, core, wires, text, rng):
    pieces = re.findall(r'"[^"\n]*"|\w+|\W', text)
    words = [k for k, piece in enumerate(pieces) if piece.strip()]
    odd = ['""', "[]", "{}", "-1", "1.5", "true", '"{"', '"{}"', '"0\'h0"', '"{0{1\'b1}}"', "null"]
    refused = 0
    for _ in range(150):
        changed = list(pieces)
        changed[rng.choice(words)] = rng.choice([*odd, *pieces[:: len(pieces) // 20]])
        try:
            read("".join(changed), wires if text is WIRES_TOML else core)
        except InputError:
            refused += 1
    assert refused > 100


def test_a_configuration_has_proleads_meaning(read, core, rng):
    run = read("/* two\nlines */ // and one\n" + configuration())
    assert (run.model, run.order, run.simulations, run.cycles) == ("transition", 1, 6400, 6)
    assert run.classes_only and run.starts_at_zero and run.probe_distance == 0
    assert "leaves out spare" in " ".join(run.notes)
    classes = np.arange(200) % 2
    secrets = draw_secrets(run, classes, rng)
    assert secrets[classes == 1].all() and len({*map(tuple, secrets[classes == 0])}) == 4
    seen = simulated(core, run, secrets)
    assert [list(seen[name][:, 0]) for name in ("rst", "en", "key")] == [
        [1, 1, 0, 0, 0, 0],
        [0, 0, 1, 0, 0, 0],
        [1] * 6,
    ]
    assert (seen["d"][2] & 3 ^ seen["d"][2] >> 2 == secrets @ [1, 2]).all()
    assert [bit.cycle for bit in run.outputs] == [5]
    assert require_function(core, run).expected_classes == 1


def test_a_random_digit_is_drawn_once_and_held(read, core):
    steps = json.loads(configuration())["simulation"]["input_sequence"]
    steps[0]["signals"] += step(rnd="1'b$")["signals"]
    steps[2]["signals"] += step(rnd="1'b$")["signals"]
    run = read(configuration(simulation={"input_sequence": steps, "always_random_inputs": []}))
    rnd = simulated(core, run, np.zeros((64, 2), np.uint8))["rnd"]
    assert (rnd[0] == rnd[2]).all() and (rnd[3] == rnd[5]).all() and (rnd[2] != rnd[3]).any()


def test_the_analysis_of_a_configuration_counts_as_asked_for(read, core):
    asked = {"clock_cycles": ["1", "4-5"], "transitional_leakage": False, "order": 2}
    run = read(configuration(side_channel_analysis=asked | {"variate": "multivariate"}))
    assert (run.probed_cycles, run.model, run.order) == ({0, 3, 4}, "glitch", 2)
    assert run.probe_distance == 10
    run = read(configuration(side_channel_analysis={"relaxed_model": True}))
    assert run.model == "transition" and "stricter model" in run.notes[-1]

    ending = {"end_condition": [{"name": "done", "value": "1'b1"}], "end_wait_cycles": 1}
    run = read(configuration(simulation=ending))
    assert (run.cycles, run.outputs[0].cycle, max(run.probed_cycles)) == (5, 4, 4)

    q0, q1 = (set(core.ports[name].nets) for name in ("q0", "q1"))
    rules = {"include": {"signals": "q."}, "exclude": {"signals": "q0|rnd"}}
    run = read(configuration(side_channel_analysis={"probe_placement": rules}))
    assert set(range(core.nets)) - run.excluded == q1
    swapped = dict(reversed(rules.items()))
    run = read(configuration(side_channel_analysis={"probe_placement": swapped}))
    assert run.excluded == set(core.ports["rnd"].nets) and run.excluded.isdisjoint(q0)


@pytest.mark.parametrize(
    ("text", "shown", "message"),
    [
        (
            configuration(fault_injection={"type": "Toggle"}),
            "fault_injection",
            "cannot be honoured",
        ),
        (configuration(input_finite_field={"base": 3, "exponent": 1}), "input_fin", "in GF(2)"),
        (configuration(hardware={"timing": "both_edges"}), "timing", "timing cannot be"),
        (configuration(side_channel_analysis={"notion": "sni"}), "notion", "notion cannot be"),
        (configuration(side_channel_analysis={"oder": 2}), "oder", "Did you mean 'order'?"),
        (configuration(side_channel_analysis={"clock_cycles": ["0-3"]}), "0-3", '"1-6"'),
        (configuration(side_channel_analysis={"clock_cycles": []}), "clock_cycles", "No cycle"),
        (configuration(hardware={"clock_signal_name": "en"}), "clock_signal", "That is clk"),
        (configuration(simulation={"groups": ["2'b11", "2'h3"]}), "groups", "do not differ"),
        (configuration(simulation={"groups": ["8'b$", "8'h00"]}), "8'b$", "no constant"),
        (configuration(simulation={"expected_output": ["1'b1"]}), "expected", "each of the 2"),
        (configuration(simulation={"always_random_inputs": None}), "input_seq", "rnd of core is"),
        (configuration(simulation={"always_random_inputs": ["rnd", "d[0]"]}), '"d"', "two roles"),
        (configuration(simulation={"always_random_inputs": ["rand"]}), '"rand"', "no port 'rand'"),
        (configuration(simulation={"number_of_clock_cycles": 2}), "input_seq", "nothing to check"),
        (edited(configuration(), "group_in0", "group_in2"), "d[3:2]", "No input gets share 0"),
        (edited(configuration(), "group_in1[1:0]", "group_in1[2:1]"), "in1", "only 2 bits"),
        (edited(configuration(), "2'b01", "3'b001"), "3'b001", "key has 2 bits"),
        (edited(configuration(), '"order": 1', '"order": 2,\n"order": 1'), '"order": 1', "twice"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_in_a_configuration_gets_its_line_and_a_fix(read, text, shown, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        read(text)
    line = int(re.search(r"setup:(\d+): ", str(caught.value))[1])
    assert shown in text.split("\n")[line - 1]


@pytest.mark.parametrize(
    ("written", "bits"),
    [
        ("2'h2", (0, 1)),
        ("2'd1", (1, 0)),
        ("~2'b0$", (None, 1)),
        ("{1'b1, 1'bx}", (None, 1)),
        ("{2'd2{1'b1}}", (1, 1)),
    ],
)
def test_constants_are_read_from_their_lowest_bit(read, written, bits):
    run = read(configuration(simulation={"groups": [written, "2'b00"]}))
    assert run.classes[0].secret == bits


@pytest.mark.long
@pytest.mark.parametrize(
    "name", ["AES_Sbox_LMDPL_d1", "PRESENT_Enc_NullFresh_d1", "KECCAK_Enc_LowLatency_d1"]
)
def test_proleads_examples_give_their_published_outputs(name):
    folder = Path(os.environ.get("SHARESMITH_OUTSIDE", "")) / "PROLEAD"
    if not (example := folder / "examples/prolead" / name).is_dir():
        pytest.skip("SHARESMITH_OUTSIDE names no folder with a checkout of PROLEAD")
    netlist = elaborate([example / "gate/design.v"], liberty=folder / "libs/nang45.json")
    run = read_setup(example / "results/server_config.json", netlist)
    assert require_function(with_prolead_power_up(netlist), run).expected_classes == 1
