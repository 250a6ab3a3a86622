import itertools
import socket
import sys
from contextlib import closing, nullcontext
from functools import partial
from importlib import import_module

import numpy as np
import pytest

import sharesmith
from sharesmith._base import cluster as cluster_module
from sharesmith._base.cluster import ordered_map
from sharesmith._base.errors import InputError, ToolError
from support.traces.cluster import local_cluster, refuse, square_or_die_once
from support.traces.statistics import noise


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(workers=3) as running:
        yield running


def test_a_worker_killed_during_tvla_changes_nothing(cluster, rng, tmp_path, monkeypatch):
    traces, labels = noise(rng, 3001, 40)
    traces[labels == 0, 7] += 0.6
    traces[2000:2100] = traces[:100]
    np.save(tmp_path / "traces.npy", traces)
    np.save(tmp_path / "bytes.npy", rng.integers(256, size=3001))
    monkeypatch.chdir(tmp_path)
    options = {"labels": labels, "order": 3, "bivariate": (5, 15), "chi2": True, "window": (2, 39)}
    run = partial(sharesmith.tvla, "traces.npy", data={"x": "bytes.npy"}, snr="x", **options)
    here, killed = run(), []

    def kill_a_worker(label, done, total):
        if done > total // 4 and not killed:
            killed.append(next(worker for worker in cluster.workers if worker.poll() is None))
            killed[0].kill()

    command = import_module("sharesmith._commands.tvla.command")
    monkeypatch.setattr(command, "progress_bars", lambda: nullcontext(kill_a_worker))
    spread = run(scheduler=cluster.address)
    assert killed
    assert spread.leaks and any("Duplicated" in warning for warning in spread.warnings)
    assert str(spread) == str(here)
    np.testing.assert_allclose(spread.t, here.t, atol=1e-11)
    np.testing.assert_allclose(spread.history.max_abs_t, here.history.max_abs_t, atol=1e-11)
    np.testing.assert_allclose(spread.bivariate.t, here.bivariate.t, atol=1e-11)
    np.testing.assert_allclose(spread.snr.snr, here.snr.snr, atol=1e-11)
    np.testing.assert_array_equal(spread.chi2.minus_log10_p, here.chi2.minus_log10_p)


def test_a_task_whose_worker_dies_runs_again(cluster, tmp_path):
    task = partial(square_or_die_once, tmp_path / "died")
    found = list(ordered_map(task, range(12), cluster.address))
    assert found == [item * item for item in range(12)]
    assert (tmp_path / "died").exists()


def test_endless_items_are_taken_as_needed(cluster):
    items = itertools.count()
    with closing(ordered_map(str, items, cluster.address)) as results:
        assert list(itertools.islice(results, 3)) == ["0", "1", "2"]
    assert next(items) < 10


def test_bad_input_on_a_worker_reaches_the_user(cluster):
    with pytest.raises(InputError, match="Item 0 is bad"):
        list(ordered_map(refuse, range(3), cluster.address))


def test_a_worker_that_lacks_the_code_is_reported(cluster):
    with pytest.raises(ToolError, match="Install this sharesmith on each"):
        list(ordered_map(import_module, ["sharesmith.absent"], cluster.address))


def test_a_cluster_without_workers_is_given_up(monkeypatch):
    monkeypatch.setattr(cluster_module, "NO_WORKER_SECONDS", 0.1)
    with local_cluster(workers=0) as empty, pytest.raises(ToolError, match="has had no worker"):
        list(ordered_map(str, range(3), empty.address))


def test_a_scheduler_that_stops_is_reported(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 2)
    with local_cluster(workers=1) as brief:
        results = ordered_map(str, itertools.count(), brief.address)
        next(results)
    with pytest.raises(ToolError, match="was lost"):
        list(results)


def test_an_address_where_nothing_listens(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ToolError, match=f"Cannot reach a Dask scheduler at {address}"):
            list(ordered_map(str, range(3), address))


def test_an_empty_address_is_refused():
    pytest.importorskip("distributed")
    with pytest.raises(ToolError, match="The scheduler is an address"):
        list(ordered_map(str, range(3), ""))


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ToolError, match=r"pip install '\.\[dask\]'"):
        list(ordered_map(str, range(3), ""))
    assert list(ordered_map(str, range(2), None)) == ["0", "1"]
