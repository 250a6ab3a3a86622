"""A git URL, the sdist and the wheel each install a product that works outside the checkout.

Each goes into a new environment, from pip's index. The git URL takes ChipWhisperer as the manual
says, and the wheel the newest Python here. The routes share one Cargo folder, so the crate is built
once.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from cache import PACKAGES, ROOT, cached

from sharesmith._base.cache import digest

BUILD_INPUTS = (*PACKAGES, "native", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE")
TABLE = "3 6 0 5 7 1 4 2"
COMMANDS = (
    "run gift --shares 3 -n 4000 -o gift",
    "gen table.txt --shares 4 -o mine",
    "gen present-80 --shares 3 -o present",
    "kat present answers.txt --on m4",
)
ON_A_BOARD = "flash gift --board cwlite-stm32f3 --emulate"
DESCRIBE = (
    "import json, platform, numpy, sharesmith;"
    "print(json.dumps([sharesmith.__path__[0], platform.python_version(), numpy.__version__]))"
)


def call(*command: str | Path, cwd: Path) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        output = (done.stdout + done.stderr)[-3000:]
        sys.exit(f"FAILED with {done.returncode}: {' '.join(map(str, command))}\n{output}")
    return done.stdout


def sources() -> list[str]:
    """What a commit of the checkout would hold."""
    listed = call("git", "ls-files", "-zco", "--exclude-standard", *BUILD_INPUTS, cwd=ROOT)
    return sorted(name for name in listed.split("\0") if (ROOT / name).is_file())


def commit_copy(names: list[str], repository: Path) -> None:
    for name in names:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, repository / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        call("git", *identity, *words, cwd=repository)


def newest_python() -> str:
    found = {sys.version_info.minor: sys.executable}
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for folder in [*map(Path, os.get_exec_path()), *pyenv.glob("versions/*/bin")]:
        for program in folder.glob("python3.*") if folder.name != "shims" else ():
            if match := re.fullmatch(r"python3\.(\d+)", program.name):
                found.setdefault(int(match[1]), str(program))
    return found[max(found)]


def state_of(package: Path) -> dict[str, int]:
    """Python's own bytecode is no write of ours."""
    files = (f for f in package.rglob("*") if f.is_file() and f.parent.name != "__pycache__")
    return {str(file.relative_to(package)): file.stat().st_mtime_ns for file in files}


def installed_name(source: str) -> str:
    folder, rest = source.split("/", 1)
    return rest if folder == "sharesmith" else f"_{folder}/{rest}"


def check(
    folder: Path, python: str, wanted: list[str], names: list[str], board: bool = False
) -> list[str]:
    """Install into `folder`, use the product there, and return a row of the table."""
    work, programs = folder / "work", folder / "venv" / "bin"
    work.mkdir(parents=True)
    call(python, "-m", "venv", programs.parent, cwd=work)
    call(programs / "pip", "install", "--no-compile", "--no-warn-conflicts", *wanted, cwd=work)
    if board:
        call(programs / "pip", "install", "--no-deps", "chipwhisperer==6.0.0", cwd=work)
    place, *versions = json.loads(call(programs / "python", "-c", DESCRIBE, cwd=work))
    before = state_of(Path(place))
    expected = {installed_name(name) for name in names if name.split("/")[0] in PACKAGES}
    if not Path(place).is_relative_to(folder) or expected - set(before):
        sys.exit(f"FAILED: the {folder.name} put {place}, without {sorted(expected - set(before))}")
    (work / "table.txt").write_text(TABLE)
    shutil.copy(ROOT / "tests/support/answers/present-80.txt", work / "answers.txt")
    for command in (*COMMANDS, ON_A_BOARD) if board else COMMANDS:
        call(programs / "sharesmith", *command.split(), cwd=work)
    if changed := state_of(Path(place)).items() ^ before.items():
        sys.exit(f"FAILED: a command wrote into the package: {sorted(dict(changed))}")
    print(f"The {folder.name} works.", file=sys.stderr, flush=True)
    shutil.rmtree(folder)
    return [folder.name, *versions, str(len(before))]


def check_routes(names: list[str], newest: str) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary).resolve()
        repository, python = root / "repository", sys.executable
        # PyO3 is built again whenever it sees another interpreter.
        os.environ.update(CARGO_TARGET_DIR=str(root / "cargo"), PYO3_PYTHON=python)
        os.environ.update(SHARESMITH_CACHE="off", PYTHONPATH="")
        commit_copy(names, repository)
        # The clone goes first: its files are the newest, so Cargo finds the others unchanged.
        url = f"sharesmith[boards] @ git+file://localhost{repository}"
        rows = [check(root / "git", python, [url], names, board=True)]
        call(python, "-m", "build", "--no-isolation", "-o", root / "dist", repository, cwd=root)
        (sdist,), (wheel,) = (root.glob(f"dist/*{end}") for end in (".tar.gz", ".whl"))
        rows.append(check(root / "wheel", newest, [str(wheel)], names))
        return [*rows, check(root / "sdist", python, [str(sdist)], names)]


def main() -> int:
    names, newest = sources(), newest_python()
    key = [newest, names, digest((ROOT / name).read_bytes() for name in names)]
    rows = cached("install", key, partial(check_routes, names, newest))
    print("| Route | Python | NumPy | Files installed |\n|---|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
