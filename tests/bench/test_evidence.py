"""The cache and the runner of `make evidence`, on toy scripts in a toy checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COUNTING = """
import sys
sys.path.append({root!r})
from cache import cached

def compute():
    import product
    print("computed")
    {more}
    return product.VALUE

if __name__ == "__main__":
    print(cached("toy", sys.argv[1:], compute))
"""


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "bench/evidence").mkdir(parents=True)
    for name in ("bench/run_evidence.py", "bench/evidence/cache.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    for name in ("masked_c/data/start.c", "bin/yosys", "unused.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("# one\n")
    (tmp_path / "bin/yosys").chmod(0o755)
    (tmp_path / "product.py").write_text("VALUE = 1\n")
    write_toy(tmp_path)
    return tmp_path


def write_toy(checkout, more=""):
    (checkout / "bench/evidence/toy.py").write_text(COUNTING.format(root=str(checkout), more=more))


def python(checkout, *arguments):
    environment = os.environ | {"PATH": str(checkout / "bin")}
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)


def toy(checkout, *key):
    return python(checkout, "bench/evidence/toy.py", *key).stdout.split()


def test_an_item_is_served_until_anything_that_it_ran_on_changes(checkout):
    assert toy(checkout) == ["computed", "1"]
    (checkout / "unused.py").write_text("# two\n")
    assert toy(checkout) == ["1"]
    assert toy(checkout, "another key") == ["computed", "1"]
    (checkout / "product.py").write_text("VALUE = 2\n")
    assert toy(checkout) == ["computed", "2"]
    for name in ("bench/evidence/toy.py", "masked_c/data/start.c", "bin/yosys"):
        with (checkout / name).open("a") as file:
            file.write("# two\n")
        assert toy(checkout) == ["computed", "2"], name
    for entry in checkout.glob("build/evidence/toy/*"):
        entry.write_text("{")
    assert toy(checkout) == ["computed", "2"]


def test_a_result_of_code_that_was_edited_meanwhile_is_not_kept(checkout):
    write_toy(checkout, "import time; time.sleep(0.05); open('product.py', 'w').write('VALUE = 3')")
    assert toy(checkout) == ["computed", "1"]
    assert toy(checkout) == ["computed", "3"]


def test_the_runner_gives_each_verdict_and_keeps_no_traces(checkout):
    bodies = {
        "fuzz_nl": "import tempfile; print('left', tempfile.mkstemp()[1])",
        "fpga": "raise SystemExit(2)",
        "absent": "print('Skipped: no peer.')",
        "broken": "1 / 0",
    }
    for name, body in bodies.items():
        (checkout / f"bench/evidence/{name}.py").write_text(f"\nif __name__:\n    {body}\n")
    done = python(checkout, "bench/run_evidence.py")
    rows = [line.split(" | ")[:2] for line in done.stdout.splitlines() if line.startswith("| ")]
    assert rows[1:] == [
        ["| absent", "skipped"],
        ["| broken", "FAILED"],
        ["| toy", "passed"],
        ["| fpga", "NO DECISION"],
        ["| fuzz_nl", "passed"],
    ]
    assert done.returncode == 1 and "ZeroDivisionError" in done.stdout
    assert not Path(done.stdout.split("left ")[1].split()[0]).exists()
    assert python(checkout, "bench/run_evidence.py", "fpga", "toy").returncode == 2
    assert "Did you mean 'fpga'?" in python(checkout, "bench/run_evidence.py", "fgpa").stderr
