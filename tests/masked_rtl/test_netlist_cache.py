import os
import shutil

import pytest

from sharesmith._base import cache
from sharesmith._masked_rtl.netlist import yosys_job
from sharesmith._masked_rtl.netlist.libraries.liberty import GE_LIBRARY
from sharesmith._masked_rtl.netlist.yosys import synthesize
from support.rtl.verilog_files import gated_register, module


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """The calls of Yosys, with a cache that starts empty."""
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path / "cache"))
    calls, run_tool = [], yosys_job.run_tool
    monkeypatch.setattr(yosys_job, "run_tool", lambda *a, **k: calls.append(a) or run_tool(*a, **k))
    return calls


def test_a_kept_netlist_is_the_same_wherever_its_source_has_moved(runs, tmp_path, monkeypatch):
    file = gated_register(tmp_path, more="always @(posedge clk) z <= a[0] ^ y[1];")
    synthesize([file], "m")
    moved = shutil.move(file, tmp_path / "new: name.v")
    kept = synthesize([moved], "m")
    assert len(runs) == 1
    monkeypatch.setenv(cache.VARIABLE, "off")
    assert synthesize([moved], "m") == kept
    assert len(runs) == 2


def test_a_changed_source_library_or_include_is_mapped_again(runs, tmp_path):
    def gate(body, **options):
        file = module(tmp_path, f"{body}\nassign y1 = x1;")
        (cell,) = synthesize([file], "m", **options).cells
        return cell.kind, cell.area

    assert gate("assign y0 = x0 ^ x1;") == ("XOR2", 2)
    assert gate("assign y0 = x0 & x1;") == ("AND2", 1.33)
    (tmp_path / "a.lib").write_text(GE_LIBRARY.read_text().replace("1.33", "1.25"))
    assert gate("assign y0 = x0 & x1;", liberty=tmp_path / "a.lib") == ("AND2", 1.25)
    for operator, kind in (("^", "XOR2"), ("&", "AND2")):
        (tmp_path / "a.vh").write_text(f"assign y0 = x0 {operator} x1;\n")
        assert gate('`include "a.vh"')[0] == kind


def test_a_damaged_or_unwritable_cache_costs_only_time(runs, tmp_path, monkeypatch):
    file = gated_register(tmp_path)
    first = synthesize([file], "m")
    (entry,) = (tmp_path / "cache" / "netlists").iterdir()
    entry.write_bytes(entry.read_bytes()[:-3])
    assert synthesize([file], "m") == first
    monkeypatch.setenv(cache.VARIABLE, str(file))
    assert synthesize([file], "m") == first
    assert len(runs) == 3


@pytest.mark.usefixtures("runs")
def test_the_entry_unused_for_longest_goes_first(tmp_path, monkeypatch):
    folder, keys = tmp_path / "cache" / "kind", [cache.digest([name]) for name in "abc"]
    for age, key in enumerate(keys[:2]):
        cache.keep("kind", key, 1)
        os.utime(folder / f"{key}.json.z", (age, age))
    monkeypatch.setattr(cache, "MAX_BYTES", 1.25 * sum(f.stat().st_size for f in folder.iterdir()))
    (folder / "notes.txt").write_text("not ours" * 100)
    cache.recall("kind", keys[0])
    cache.keep("kind", keys[2], 1)
    assert [cache.recall("kind", key) for key in keys] == [1, None, 1]
    assert (folder / "notes.txt").exists()
