"""Installs the locked Python packages into the environment that runs it.

Without arguments it installs the core and every extra of `make setup`; an extra that cannot be had
turns off only what needs it. Extras that are named as arguments must install.
"""

from __future__ import annotations

import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
EXTRAS: dict[str, list[str]] = PROJECT["project"]["optional-dependencies"]
NEEDED_FOR = {
    "dev": "make test and make lint",
    "boards": "ChipWhisperer boards, emulated ones too",
    "scared": "key recovery, and trace sets for scared",
    "slang": "full SystemVerilog",
    "dask": "--scheduler",
    "bench": "the comparisons with SCALib in make bench",
}
# The locked releases have no wheels for a later Python.
NEWEST_LOCKED_PYTHON = (3, 14)
IS_LOCKED = sys.version_info[:2] <= NEWEST_LOCKED_PYTHON


def pip_install(*arguments: str) -> bool:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--use-pep517"]
    # pip would report ChipWhisperer's cap on NumPy, which is overridden on purpose.
    command += ["--no-warn-conflicts", *(["--constraint", "requirements.lock"] * IS_LOCKED)]
    return subprocess.run([*command, *arguments], cwd=ROOT, check=False).returncode == 0


def install_extra(name: str) -> bool:
    if not pip_install(*EXTRAS[name]):
        return False
    return name != "boards" or pip_install("--no-deps", *EXTRAS["chipwhisperer"])


def main(named: list[str]) -> int:
    if unknown := sorted(set(named) - set(EXTRAS)):
        print(f"There is no extra {unknown[0]}. Choose from {', '.join(EXTRAS)}.", file=sys.stderr)
        return 2
    if not IS_LOCKED:
        print("This Python is newer than the lock, so it gets the newest packages that fit.")
    if named:
        return 0 if all(map(install_extra, named)) else 2
    if not pip_install(*PROJECT["build-system"]["requires"], *PROJECT["project"]["dependencies"]):
        print("The packages that sharesmith itself needs did not install.", file=sys.stderr)
        return 2
    for name in [name for name in NEEDED_FOR if not install_extra(name)]:
        print(
            f"Turned off: {NEEDED_FOR[name]}, for want of the extra '{name}'. To try again, run: "
            f"{sys.executable} scripts/install_packages.py {name}",
            file=sys.stderr,
        )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
