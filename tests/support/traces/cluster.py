"""A Dask cluster on this machine's loopback, with no dashboard, and tasks to give it."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from sharesmith._base.errors import InputError

# The package is imported before tests/, which has a folder of the same name, joins the path.
_WORKER = (
    f"import sys, sharesmith; sys.path.append({str(Path(__file__).parents[2])!r}); "
    "from distributed.cli.dask_worker import main; main()"
)
_WORKER_FLAGS = (
    "--nthreads 1 --no-nanny --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
)


@contextmanager
def local_cluster(workers=2):
    """Yield the `address` that `--scheduler` takes, and the `workers` as processes."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        tempfile.TemporaryDirectory() as folder,
    ):
        command = [sys.executable, "-c", _WORKER, cluster.scheduler_address]
        # In another folder, so that a worker knows no relative path of a test.
        processes = [
            subprocess.Popen(command + _WORKER_FLAGS.split(), cwd=folder, stderr=subprocess.DEVNULL)
            for _ in range(workers)
        ]
        try:
            if workers:
                cluster.wait_for_workers(workers, timeout=180)
            yield SimpleNamespace(address=cluster.scheduler_address, workers=processes)
        finally:
            for process in processes:
                process.kill()
                process.wait()


def square_or_die_once(marker, item):
    """Kill the worker that first gets item 5."""
    if item == 5 and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return item * item


def refuse(item):
    raise InputError(f"Item {item} is bad.")
