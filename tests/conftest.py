import json
import os
import signal
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from sharesmith._cli.main import main
from support.absent import pytest_make_collect_report, pytest_runtest_makereport  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's vectors, netlists and traces, beside the checkout."""
    if not SHARED.is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"{SHARED} is absent, and CI must test against it")
        pytest.skip(f"needs the reference data in {SHARED}")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep out of the user's cache folder. Parallel workers share the one of their run."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHARESMITH_CACHE", os.environ.get("SHARESMITH_CACHE") or str(root / "cache"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_works():
    """A shell starts background jobs with SIGINT ignored, and child processes inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def rng(request):
    """A generator seeded from the test's name."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@dataclass
class Printed:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch, request):
    """Run the command line in this process. A crash fails the test instead of exiting with 2."""
    monkeypatch.setenv("SHARESMITH_DEBUG", "1")

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        printed = Printed(code, *capsys.readouterr())
        request.node.add_report_section("call", "sharesmith", printed.out + printed.err)
        return printed

    return run


@pytest.fixture
def forgeable(monkeypatch):
    """Let a toy through whose tag ignores an input, where a test is about something else."""
    for module in ("_share_gen.cipher.recording.self_check", "_masked_c.setup.design"):
        monkeypatch.setattr(f"sharesmith.{module}.find_forgery", lambda program: None)
