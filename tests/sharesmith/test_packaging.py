"""What an install holds, and what starting it costs. bench/evidence/install.py really installs."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
WATCHED = """
import sys
before, events = set(sys.modules), []
sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.")) and events.append(event))
try:
    {statement}
except SystemExit:
    pass
loaded = {{name for name in set(sys.modules) - before if name.split(".")[0] not in sys.stdlib_module_names}}
heavy = [name for name in loaded if name.split(".")[0] != "sharesmith" or "_native" in name]
sys.exit(str(heavy + events) if heavy or events else 0)
"""  # noqa: E501


def watched(statement, folder):
    code = WATCHED.format(statement=statement)
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_importing_is_silent_offline_and_light(tmp_path):
    done = watched("import sharesmith", tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_help_loads_only_the_standard_library(tmp_path):
    done = watched("from sharesmith._cli.main import main; main(['--help'])", tmp_path)
    assert (done.returncode, done.stderr) == (0, "") and "verify" in done.stdout


@pytest.mark.parametrize(
    ("statement", "seen"),
    [("import tqdm", "tqdm"), ("import socket; socket.socket().close()", "socket.__new__")],
)
def test_the_watch_sees_a_library_and_a_socket(tmp_path, statement, seen):
    assert seen in watched(statement, tmp_path).stderr


def test_every_file_of_the_product_is_packaged():
    present, packaged = set(), set()
    for package, folder in BUILD["package-dir"].items():
        present |= {path for path in (ROOT / folder).rglob("*") if path.is_file()}
        inside = [name for name in BUILD["packages"] if f"{name}.".startswith(f"{package}.")]
        for name in inside:
            place = ROOT.joinpath(folder, *name.removeprefix(package).split("."))
            for pattern in ("*.py", *BUILD["package-data"]["*"]):
                packaged.update(place.glob(pattern))
    built = {path for path in present if path.suffix in (".pyc", ".so") or path.name[0] == "."}
    assert present - built - packaged == set()
    assert ROOT / "masked_c/data/firmware/window.S" in packaged
