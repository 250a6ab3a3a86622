import numpy as np
import pytest

from sharesmith._masked_rtl.physical.energy import Stimulus, measure_energy
from sharesmith._masked_rtl.physical.tables import FALL, Library, UnmeasurableError
from sharesmith._masked_rtl.physical.timing import critical_delay
from sharesmith._masked_rtl.physical.workload import Workload
from support.rtl.timed_cells import ROUND_LIBERTY, as_mapped, as_written, osu_cells, round_cells
from support.rtl.verilog_files import gated_register, module


def femtojoules(circuit, **ports):
    inputs = {name: np.array(bits, np.uint8).reshape(len(bits), -1) for name, bits in ports.items()}
    spent = measure_energy(circuit, [Stimulus(inputs)])
    return spent, [1000 * part[0] for part in (spent.switching, spent.internal, spent.clock)]


@pytest.mark.parametrize(("first", "glitches"), [("BUF", True), ("INV", False)])
def test_a_pulse_passes_a_gate_only_if_it_outlasts_its_delay(tmp_path, first, glitches):
    """Each edge of a reaches the XOR twice: 300 ps apart through BUF, and 100 through INV."""
    body = f"""wire late, x; {first} u (.A(a), .Y(late));
      XOR v (.A(a), .B(late), .Y(x)); INV w (.A(x), .Y(y));"""
    circuit = as_written(module(tmp_path, body, "input a, output y"), round_cells(tmp_path))
    spent, parts = femtojoules(circuit, a=[0, 1, 1, 0])
    if glitches:
        assert parts == pytest.approx([2 * 40 + 2 * 20 + 4 * 20, 7 + 2 * 15 + 2 * 3, 0])
        assert spent.glitch_share == pytest.approx(8 / 10)
    else:
        assert parts == pytest.approx([2 * 40 + 2 * 20, 3, 0])
        assert spent.glitch_share == 0
    assert spent.leakage_watts == pytest.approx(6e-9)
    assert critical_delay(circuit) == pytest.approx(0.6 if glitches else 0.4, abs=1e-4)


def test_a_flip_flop_that_toggles(tmp_path):
    body = "wire d; FF f (.CK(clk), .D(d), .Q(y)); XOR x (.A(a), .B(y), .Y(d));"
    circuit = as_written(module(tmp_path, body, "input clk, a, output y"), round_cells(tmp_path))
    _, parts = femtojoules(circuit, a=[1] * 5)
    # In each of 4 cycles Q and D change. The clock charges one pin, through one buffer.
    assert parts == pytest.approx([4 * 40, 2 * 23 + 2 * 15 + 4 * 9, 4 * (70 + 40 + 7)])
    assert critical_delay(circuit) == pytest.approx(0.25 + 0.2 + 0.07, abs=1e-4)


def test_a_stopped_clock_costs_only_its_gate(tmp_path):
    circuit = as_mapped([gated_register(tmp_path)], "m", round_cells(tmp_path))
    # The free clock feeds z, the gate's latch and its AND. The gated one feeds 4 flip-flops.
    free, gated = 2 * 70 + 3 * 40 + 7, 4 * (70 + 40) + 7
    assert femtojoules(circuit, en=[0] * 6)[1] == pytest.approx([0, 0, 5 * free])
    _, parts = femtojoules(circuit, en=[0, 1, 1, 0, 0, 0])
    assert parts == pytest.approx([2 * 20, 2 * 9 + 23, 5 * free + 2 * gated])
    # Data that the stopped flip-flops ignore still reaches their pins, but no multiplexer.
    _, parts = femtojoules(circuit, a=[[0, 0, 0, 0], [0, 1, 1, 0], [0, 1, 1, 0]])
    assert parts == pytest.approx([2 * 20, 2 * 9, 2 * free])


def test_a_heavy_wire_gets_a_tree_of_buffers(tmp_path):
    body = "genvar k; for (k = 0; k < 416; k = k + 1) begin : b INV u (.A(a), .Y(y[k])); end"
    file = module(tmp_path, body, "input a, output [415:0] y")
    circuit = as_written(file, round_cells(tmp_path))
    # 13 buffers of 32 inverters each are too many for a gate, so one more drives them.
    assert [part.kind for part in circuit.gates] == ["BUF"] * 14 + ["INV"] * 416
    assert critical_delay(circuit) == pytest.approx(0.7, abs=1e-4)
    assert femtojoules(circuit, a=[0, 1])[1] == pytest.approx([430 * 20, 14 * 4 + 416, 0])


def test_tables_are_interpolated_and_extended():
    (arc,) = Library(osu_cells()).arcs("NAND2X1", "A", "Y", FALL)
    values, loads, slews = arc.delay.values, arc.delay.loads, arc.delay.slews
    assert (loads[1], slews[1]) == (0.0125, 0.18)
    assert arc.delay(loads[1:3].mean(), slews[:2].mean()) == pytest.approx(values[1:3, :2].mean())
    beyond = arc.delay(2 * loads[-1] - loads[-2], slews[0])
    assert beyond == pytest.approx(2 * values[-1, 0] - values[-2, 0])


def test_a_table_may_have_the_slew_first(tmp_path):
    template = """lu_table_template (t) { variable_1 : input_net_transition; index_1 ("0, 100");
      variable_2 : total_output_net_capacitance; index_2 ("0, 10, 20"); } cell (INV)"""
    table = 'cell_fall (t) { values ("0, 10, 20", \\\n "500, 510, 520"); }'
    text = ROUND_LIBERTY.replace("cell (INV)", template)
    text = text.replace('cell_fall (scalar) { values ("100"); }', table)
    (arc,) = Library(round_cells(tmp_path, text)).arcs("INV", "A", "Y", FALL)
    assert arc.delay(0.015, 0.05) == pytest.approx(0.265)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("nom_voltage : 2;", "", "no nom_voltage"),
        ("(1, ff)", "(1, farthing)", "no capacitive_load_unit"),
        ("internal_power", "other", "no internal power table"),
        ('values ("200")', 'values ("200, 3")', "no numbers that fit"),
        ('values ("8")', 'values ("nan")', "no numbers that fit"),
        ("capacitance : 10;", "", "no capacitance for the pin A"),
    ],
)
def test_a_missing_figure_is_never_taken_as_zero(tmp_path, old, new, message):
    file = module(tmp_path, "XOR x (.A(a), .B(b), .Y(y));", "input a, b, output y")
    with pytest.raises(UnmeasurableError, match=message):
        circuit = as_written(file, round_cells(tmp_path, ROUND_LIBERTY.replace(old, new)))
        femtojoules(circuit, a=[0, 1])


def test_the_standard_error_matches_the_spread_of_estimates(rng):
    sizes = np.array([[1, length] for length in [*range(9), *range(9), 0, 0]], float)
    workload = Workload([], sizes, np.array([1, 4]), 4 * 128)
    found = np.array([workload.estimate(sizes @ [20, 5] + rng.normal(size=20)) for _ in range(800)])
    assert found[:, 0].mean() == pytest.approx(10, abs=0.01)
    assert np.sqrt(np.mean(found[:, 1] ** 2)) == pytest.approx(found[:, 0].std(), rel=0.08)
