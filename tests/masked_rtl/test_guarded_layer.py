import numpy as np
import pytest

from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.emit.guarded_layer import emit_guarded_layer
from sharesmith._masked_rtl.emit.sbox import emit_verilog
from sharesmith._masked_rtl.netlist.yosys import synthesize
from sharesmith._masked_rtl.simulate.verilator import Instance, simulate
from sharesmith._share_gen.sbox.catalogue import lookup
from sharesmith._share_gen.threshold.guards import guard_reach
from support.guarded_layers import CASES, guarded, run_layer
from support.sharings import packed

CYCLES = 300


def write_layer(folder, case, boxes):
    candidate, sbox, top = guarded(*case), lookup(case[0]), f"{case[0]}_{case[1]}"
    layer = emit_guarded_layer(candidate, sbox, top)
    assert "parameter BOXES = 16" in layer
    files = [folder / f"{top}.v", folder / f"{top}_layer.v"]
    files[0].write_text(emit_verilog(candidate.circuit, sbox, top))
    files[1].write_text(layer.replace("BOXES = 16", f"BOXES = {boxes}"))
    return f"{top}_layer", files


def test_verilator_gives_the_shares_and_guards_of_the_proved_layer(tmp_path, rng):
    files, instances, expectations = [], [], []
    for case in CASES:
        candidate, sbox = guarded(*case), lookup(case[0])
        circuit, reach = candidate.circuit, guard_reach(candidate)
        top, own = write_layer(tmp_path, case, reach + 1)
        x = rng.integers(2, size=(reach + 1, circuit.shares, sbox.bits_in, CYCLES), dtype=np.uint8)
        state = rng.integers(2, size=(reach, len(candidate.guards), CYCLES), dtype=np.uint8)
        y, after = map(np.array, run_layer(candidate, x, state, np.ones(CYCLES, np.uint8)))
        for inputs, outputs in zip(x, y, strict=True):
            secrets, answers = (packed(np.bitwise_xor.reduce(v)) for v in (inputs, outputs))
            assert np.array_equal(answers, np.array(sbox.table)[secrets])
        ports = {f"x{k}": x[:, k].reshape(-1, CYCLES).T for k in range(circuit.shares)}
        expected = {
            f"y{k}": (y[:, k].reshape(-1, CYCLES).T, circuit.latency) for k in range(circuit.shares)
        }
        if reach:
            ports["guard_in"] = state.reshape(-1, CYCLES).T
            expected["guard_out"] = (after.reshape(-1, CYCLES).T, 0)
        files += own
        instances.append(Instance(top, ports, {k: v.shape[1] for k, (v, _) in expected.items()}))
        expectations.append(expected)
    for case, found, expected in zip(CASES, simulate(files, instances), expectations, strict=True):
        for port, (bits, delay) in expected.items():
            assert np.array_equal(found[port][delay:], bits[: CYCLES - delay]), (case, port)


@pytest.mark.parametrize("case", [CASES[0], CASES[3], CASES[-1]], ids=str)
def test_lint_is_clean_and_too_few_boxes_are_refused(tmp_path, case):
    top, files = write_layer(tmp_path, case, 16)
    least = guard_reach(guarded(*case)) + 1
    lint = ["--lint-only", "-Wall", "--top-module", top, *(file.name for file in files)]
    run_tool("verilator", [*lint, f"-GBOXES={least}"], cwd=tmp_path)
    refused = run_tool("verilator", [*lint, f"-GBOXES={least - 1}"], cwd=tmp_path, check=False)
    assert refused.returncode
    assert f"BOXES_must_be_at_least_{least}" in refused.stderr


def test_yosys_synthesises_a_layer(tmp_path):
    top, files = write_layer(tmp_path, CASES[0], 2)
    assert synthesize(files, top).cells
