import signal
import subprocess
import sys
import time
from contextlib import nullcontext

import numpy as np
import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._traces.sets.trace_set import open_traces
from sharesmith._traces.store.state import is_store, open_state
from support.designs import catalogue_design
from support.traces.cluster import local_cluster

SIMULATORS = ["sim-rtl", "sim-m4"]


@pytest.fixture(scope="module")
def gift():
    return catalogue_design("gift", 3).directory


def contents(store):
    with open_traces(store) as traces:
        stop = traces.traces
        return traces.read(0, stop), np.array(traces.labels), traces.data("plaintext", 0, stop)


def same(one, other):
    return all(map(np.array_equal, contents(one), contents(other)))


@pytest.mark.parametrize("target", SIMULATORS)
@pytest.mark.parametrize("shares", [3, 4])
def test_masks_hide_the_first_order_and_not_the_higher(tmp_path, target, shares):
    design = catalogue_design("gift", shares).directory
    masked = sharesmith.capture(design, target=target, n=100_000, output=tmp_path / "on")
    verdict = sharesmith.tvla(masked, order=3)
    assert (verdict.traces, verdict.origin) == (100_000, "simulated")
    assert not verdict.orders[0].leaks
    assert verdict.orders[1].leaks or verdict.orders[2].leaks
    control = sharesmith.capture(
        design, target=target, n=1000, masks="off", output=tmp_path / "off"
    )
    assert sharesmith.tvla(control).leaks


def test_the_store_records_its_campaign(cli, gift, tmp_path):
    flags = ["--fixed", "0xa", "--key", 3, "--seed", 7, "-n", "1k", "--json"]
    printed = cli("capture", gift, "--target", "sim-rtl", "-o", tmp_path / "s", *flags)
    assert (printed.code, printed.json["traces"], printed.json["samples"]) == (0, 1000, 4)
    assert "no glitches" in printed.json["model"]
    with open_traces(tmp_path / "s") as store:
        recorded = {name: store.settings[name] for name in ("fixed", "key", "seed", "masks")}
        assert recorded == {"fixed": 10, "key": 3, "seed": 7, "masks": "on"}
        is_fixed = np.array(store.labels) == 0
        assert set(store.data("plaintext", 0, 1000)[is_fixed].flat) == {10}


def test_the_sbox_input_is_the_plaintext_xor_the_key(gift, tmp_path):
    options = {"target": "sim-rtl", "n": 100}
    keyed = contents(sharesmith.capture(gift, fixed=10, key=3, output=tmp_path / "a", **options))
    plain = contents(sharesmith.capture(gift, fixed=9, output=tmp_path / "b", **options))
    assert np.array_equal(keyed[0], plain[0])
    assert np.array_equal(keyed[2] ^ 3, plain[2])


@pytest.mark.parametrize("target", SIMULATORS)
def test_a_resumed_campaign_equals_an_unbroken_one(gift, tmp_path, target):
    options = {"target": target, "seed": 4, "fixed": 3, "noise": 2.5}
    whole = sharesmith.capture(gift, n=9000, output=tmp_path / "whole", live=True, **options)
    sharesmith.capture(gift, n=123, output=tmp_path / "parts", resume=True, **options)
    resumed = sharesmith.capture(
        gift, target=target, n=9000, output=tmp_path / "parts", resume=True, live=True
    )
    assert same(whole, resumed)
    assert resumed.traces == 9000
    assert resumed.orders[0].max_abs_t == pytest.approx(whole.orders[0].max_abs_t)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_resuming_after_a_kill_loses_and_doubles_nothing(gift, tmp_path, stop, status):
    store = tmp_path / "killed"
    command = [sys.executable, "-m", "sharesmith", "capture", gift, "--target", "sim-rtl"]
    with subprocess.Popen([*command, "-n", "1e9", "-o", store], stderr=subprocess.PIPE) as process:
        while not is_store(store) and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.05)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == status
    n = open_state(store).claimed + 10_000
    resumed = sharesmith.capture(gift, target="sim-rtl", n=n, output=store, resume=True)
    assert same(resumed, sharesmith.capture(gift, target="sim-rtl", n=n, output=tmp_path / "whole"))


def test_a_store_is_neither_replaced_nor_mixed_with_another_campaign(gift, tmp_path):
    options = {"target": "sim-rtl", "output": tmp_path / "s"}
    before = contents(sharesmith.capture(gift, n=200, **options))
    with pytest.raises(InputError, match="--resume"):
        sharesmith.capture(gift, n=400, **options)
    for change in ({"masks": "off"}, {"seed": 1}, {"fixed": 1}, {"noise": 9}):
        with pytest.raises(InputError, match=f"was captured with {next(iter(change))} ="):
            sharesmith.capture(gift, n=400, resume=True, **options, **change)
    with pytest.raises(InputError, match="was captured with design ="):
        sharesmith.capture(catalogue_design("present", 3).directory, n=400, resume=True, **options)
    assert all(map(np.array_equal, before, contents(tmp_path / "s")))


def test_a_live_test_stops_early_and_keeps_nothing(cli, gift, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["capture", gift, "--target", "sim-rtl", "--stop-on-leak", "-n", 50_000, "--json"]
    control, masked = cli(*command, "--masks", "off"), cli(*command)
    assert (control.code, control.json["stopped_early"], control.json["traces"]) == (1, True, 8192)
    assert (masked.code, masked.json["leaks"], masked.json["traces"]) == (0, False, 50_000)
    assert not list(tmp_path.iterdir())


def test_a_cluster_gives_the_same_traces_though_a_worker_dies(gift, tmp_path, monkeypatch):
    options = {"target": "sim-rtl", "n": 90_000}
    alone = sharesmith.capture(gift, output=tmp_path / "alone", **options)
    with local_cluster() as cluster:

        def kill_a_worker(label, done, total):
            if done:
                cluster.workers[0].kill()

        monkeypatch.setattr(
            "sharesmith._commands.capture.progress_bars", lambda: nullcontext(kill_a_worker)
        )
        spread = sharesmith.capture(
            gift, output=tmp_path / "spread", scheduler=cluster.address, **options
        )
        assert cluster.workers[0].wait() == -signal.SIGKILL
    assert same(alone, spread)


def test_an_emulated_board_resumes_with_its_stored_settings(gift, tmp_path):
    pytest.importorskip("chipwhisperer")
    options = {"target": "cwlite-stm32f3", "emulate": True, "output": tmp_path / "s"}
    sharesmith.capture(gift, n=150, gain=20.0, seed=3, **options)
    resumed = sharesmith.capture(gift, n=400, resume=True, **options)
    whole = sharesmith.capture(
        gift, n=400, gain=20.0, seed=3, **options | {"output": tmp_path / "w"}
    )
    assert (resumed.traces, resumed.origin) == (400, "emulated")
    assert all(map(np.array_equal, contents(resumed)[1:], contents(whole)[1:]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", "sim-m3"], "--target must be one of"),
        (["--target", "sim-m4", "-n", 0], "-n must be a whole number from 1"),
        (["--target", "sim-m4", "-n", "many"], "not a whole number"),
        (["--target", "sim-m4", "--fixed", 16], "--fixed must be a whole number from 0 to 15"),
        (["--target", "sim-m4", "--masks", "no"], "--masks must be one of on, off"),
        (["--target", "sim-m4", "--noise", "nan"], "--noise must be a number"),
        (["--target", "sim-m4", "--gain", 3], "--gain is for a board"),
        (["--target", "sim-m4", "--order", 2], "Add --live"),
        (["--target", "cwnano", "--noise", 3], "--noise is for simulators"),
    ],
)
def test_bad_input_writes_nothing(cli, gift, tmp_path, flags, message):
    printed = cli("capture", gift, "-o", tmp_path / "s", *flags)
    assert printed.code == 2
    assert message in printed.err
    assert not list(tmp_path.iterdir())
