import itertools
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharesmith._base.errors import InputError
from sharesmith._verify.exact.circuit import Circuit, Node
from sharesmith._verify.exact.prover import Prover
from sharesmith._verify.interop.basic_gates import lower_gate
from sharesmith._verify.interop.nl import GATES, format_nl, parse_nl, read_nl
from support.probing.nl_files import DOM_AND, write_nl

TWO_SHARES = "in 0 0_0\nin 1 0_1\n"


def bare(circuit):
    return [replace(node, name="", source="") for node in circuit.nodes], circuit.outputs


@pytest.mark.parametrize(
    "saved",
    [
        DOM_AND.replace("\n", "\r\n"),
        DOM_AND.replace("\n", "\r"),
        DOM_AND.replace(" ", "\t"),
        DOM_AND.replace(" ", "   ").replace("\n", " \n  "),
        "\n\n" + DOM_AND.replace("\n", "\n\n"),
        "# title\n" + DOM_AND.replace("\n", "# é 1 2\n  # a line of its own\n"),
        DOM_AND.rstrip(),
        DOM_AND.encode("utf-8-sig"),
        DOM_AND.encode("utf-16"),
        re.sub(r"(out \d+) \S+", r"\1", DOM_AND),
        DOM_AND.replace("reg 7", "reg 7 0_0").replace("ref 4", "ref 99"),
        DOM_AND.replace("ref 4", "ref 4 1_0"),
        DOM_AND.replace("ref 4", "ref"),
        DOM_AND.replace("in 0", "in a0"),
        re.sub(r"(?m)^(xor .*)", r"\1 0_1", DOM_AND),
        DOM_AND.replace("\n", " 0_0 // a remark\n"),
        re.sub(r"_(\d)", lambda share: f"_{int(share[1]) + 1}", DOM_AND),
        re.sub(r"(out \d+) 0_", r"\1 2_", DOM_AND),
    ],
)
def test_the_way_a_file_is_typed_changes_nothing(tmp_path, saved):
    assert bare(read_nl(write_nl(tmp_path, saved))) == bare(parse_nl(DOM_AND, ""))


def test_a_node_is_known_by_its_comment_and_its_line():
    circuit = parse_nl(TWO_SHARES + "\nout 0 0_0\nxor 2 1 # sum\nout 3 0_1", "a.nl")
    assert circuit.nodes[2] == Node("gate", (0, 1), 0b0110, name="xor 3 (sum)", source="a.nl:5")
    assert circuit.outputs == ((0, 2),)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "the file is empty"),
        ("# nothing\n\n", 1, "the file is empty"),
        ("ref 0\nnot 0\nout 1 0_0", 3, "has no secret"),
        (TWO_SHARES + "\nxorr 0 1", 4, "unknown gate 'xorr'. Did you mean 'xor'"),
        (TWO_SHARES + "xor 0 2", 3, "operand 2 is not yet defined"),
        (TWO_SHARES + "not 3\nnot 2", 3, "holds no loop"),
        (TWO_SHARES + "xor 0", 3, "Write 'xor A B'"),
        (TWO_SHARES + "and 0 1 1", 3, "Write 'and A B'"),
        (TWO_SHARES + "ref 2 3", 3, "Write 'ref N'"),
        (TWO_SHARES + "in 1", 3, "missing share: no input is share 1 of bit 1"),
        ("in 0 0_1\nin 1 0_2\nout 0 0_0\nout 1 0_1", 1, "no input is share 0"),
        (TWO_SHARES + "not -1", 3, "'-1' is not a node number"),
        (TWO_SHARES + "in 2 1_0", 3, "missing share: no input is share 1 of bit 1"),
        (TWO_SHARES + "in 2 2_0\nin 3 2_1", 1, "missing share: no input is share 0 of bit 1"),
        ("in 0 999999999_999999999", 1, "missing share"),
        (TWO_SHARES + "out 0 0_1", 3, "missing share: no output is share 0 of bit 0"),
        (TWO_SHARES + "in 2 0_1", 3, "label 0_1 is already used at .*gadget.nl:2"),
        (TWO_SHARES + "in 2 a_0", 3, "'a_0' is not a label"),
        (TWO_SHARES + "out 0 0_0\nout 1", 4, "has no label"),
        (TWO_SHARES + "out 0\nout 1\nout 0\nout 1", 3, "has no label"),
    ],
)
def test_bad_input_exits_with_its_file_and_line(cli, tmp_path, text, line, message):
    printed = cli("verify", write_nl(tmp_path, text))
    assert printed.code == 2
    assert re.search(f"gadget.nl:{line}: .*{message}", printed.err)


WORDS = st.sampled_from([*GATES, "in", "ref", "reg", "out", "0", "1", "2", "0_0", "0_1", "#", "\n"])


@given(st.lists(WORDS | st.binary(max_size=3).map(lambda raw: raw.decode("latin-1")), max_size=12))
def test_any_text_is_read_or_refused(words):
    try:
        circuit = parse_nl(TWO_SHARES + " ".join(words), "f.nl")
    except InputError as error:
        assert re.match(r"f\.nl:\d+: ", str(error))
    else:
        assert all(max(n.operands, default=-1) < k for k, n in enumerate(circuit.nodes))


@pytest.mark.parametrize("count", range(5))
def test_every_gate_keeps_its_function_on_the_seven(count, rng):
    def gate(name, operands):
        return GATES[name][1] >> sum(bit << k for k, bit in enumerate(operands)) & 1

    truths = range(1 << (1 << count)) if count < 4 else rng.integers(1 << 16, size=50).tolist()
    for truth, row in itertools.product(truths, range(1 << count)):
        bits = [row >> k & 1 for k in range(count)]
        assert lower_gate(truth, bits, gate, int) == truth >> row & 1


def test_writing_gives_back_a_strict_file():
    assert format_nl(parse_nl(DOM_AND.replace(" ", "\t"), "")) == DOM_AND


def test_a_constant_is_written_without_a_leak():
    shares = [Node("share", share=share) for share in (0, 1)]
    gates = [Node("gate", (), 1), Node("gate", (1, 2), 0b0110)]
    circuit = parse_nl(format_nl(Circuit((*shares, *gates), ((0, 3),), ("s",))), "")
    assert Prover(circuit).computes([1, 0]).holds
    assert Prover(circuit).decide("probing", "glitch", 1).holds
