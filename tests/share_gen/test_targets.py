import csv
import subprocess

import pytest

from sharesmith._masked_rtl.emit.sbox import emit_verilog
from sharesmith._share_gen.sbox import catalogue
from sharesmith._share_gen.threshold.derive import derive
from support.sampling import sampled


def yardstick(shared, folder, circuit, sbox):
    (folder / "box.v").write_text(emit_verilog(circuit, sbox, "box"))
    command = [shared / "area", "box", "box.v"]
    return float(subprocess.check_output(command, cwd=folder, text=True, timeout=300))


@pytest.mark.parametrize("name", sampled(catalogue.names(), "gift", "present", "ascon", "skinny8"))
def test_every_target_is_met(shared, tmp_path, name):
    with (shared / "targets.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["sbox"] for row in rows} <= set(catalogue.names())
    sbox, misses = catalogue.lookup(name), []
    for row in (row for row in rows if row["sbox"] == name):
        found = derive(sbox, int(row["shares"]), optimize=row["optimize"])
        costs = {"stages": len(found.circuit.stages), "random_bits": found.circuit.random_bits}
        if row["area_ge"]:
            costs["area_ge"] = yardstick(shared, tmp_path, found.circuit, sbox)
            # The objectives choose by the estimate, so it must stay close.
            assert found.area == pytest.approx(costs["area_ge"], rel=0.15)
        if any(row[key] and cost > float(row[key]) for key, cost in costs.items()):
            misses.append((row, costs))
    assert not misses
