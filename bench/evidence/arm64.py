"""The crate compiles for 64-bit Arm, and its kernels pass their tests there, under emulation.

QEMU runs Debian's arm64 Python with the arm64 wheels of the lock. The tests compare the NEON and
the portable kernels with SciPy and with each other. No Arm processor is used, and nothing is timed.
"""

from __future__ import annotations

import ast
import os
import shutil
import sys
import tomllib
from pathlib import Path

from cache import PACKAGES, ROOT, cached
from install import call, sources

from sharesmith._base.cache import digest

TARGET = "aarch64-unknown-linux-gnu"
LINKER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
WORK = ROOT / "build" / "evidence" / "arm64"
HOW_TO_GET = (
    "On Debian, run 'sudo apt-get install qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross' "
    f"and 'rustup target add {TARGET}', or use conda-forge's rust and rust-std-{TARGET}."
)


def missing_tools() -> list[str]:
    missing = [n for n in ("apt-get", "cargo", "rustc", LINKER, EMULATOR) if not shutil.which(n)]
    if "rustc" not in missing:
        folder = call("rustc", "--print", "target-libdir", "--target", TARGET, cwd=ROOT)
        missing += [] if Path(folder.strip()).is_dir() else [f"Rust's library for {TARGET}"]
    return missing


def kernel_tests() -> list[str]:
    """Name the tests that go through every kernel, in their body or as a parameter."""
    return [
        f"{file.relative_to(ROOT)}::{node.name}"
        for file in sorted(ROOT.glob("tests/**/test_*.py"))
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.FunctionDef)
        and node.name.startswith("test_")
        and "kernels()" in ast.unparse(node)
    ]


def build_crate() -> Path:
    os.environ["CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER"] = LINKER
    os.environ["PYO3_PYTHON"] = sys.executable
    flags = ["--release", "--locked", "--features", "pyo3/extension-module", "--target", TARGET]
    call("cargo", "build", *flags, "--target-dir", WORK / "cargo", cwd=ROOT / "native")
    return WORK / "cargo" / TARGET / "release" / "lib_native.so"


def unpack_python(system: Path) -> Path:
    """Unpack it into `system`. apt gets lists of its own, so the machine's stay as they are."""
    apt = system / "apt"
    for folder in ("lists/partial", "archives/partial"):
        (apt / folder).mkdir(parents=True)
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::State": apt}
    settings |= {"Dir::Cache": apt, "Dir::State::status": os.devnull, "Debug::NoLocking": "true"}
    command = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    call(*command, "update", cwd=apt)
    wanted = ["--download-only", "--no-install-recommends", "python3", "libstdc++6"]
    call(*command, "install", *wanted, cwd=apt)
    for package in apt.glob("archives/*.deb"):
        call("dpkg-deb", "--extract", package, system, cwd=apt)
    if not (system / "lib").exists():
        (system / "lib").symlink_to("usr/lib")
    return (system / "usr/bin/python3").resolve()


def install_wheels(folder: Path, python: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    flags = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("_2_28", "2014")]
    flags += [f"--python-version={python.name.removeprefix('python')}", "--only-binary=:all:"]
    flags += [f"--target={folder}", "--constraint=requirements.lock", "--no-compile"]
    wanted = [*project["dependencies"], "pytest", "hypothesis"]
    call(sys.executable, "-m", "pip", "install", *flags, *wanted, cwd=ROOT)


def copy_checkout(folder: Path, crate: Path) -> None:
    """Lay the packages out as they are installed, with the tests beside them."""
    places = {name: f"sharesmith/_{name}" for name in PACKAGES} | {"sharesmith": "sharesmith"}
    for source, place in (places | {"tests": "tests"}).items():
        ignored = shutil.ignore_patterns("*.so")
        shutil.copytree(ROOT / source, folder / place, ignore=ignored, dirs_exist_ok=True)
    shutil.copy(ROOT / "pyproject.toml", folder)
    shutil.copy(crate, folder / "sharesmith" / "_native.abi3.so")


def run_tests() -> str:
    crate, system = build_crate(), WORK / "system"
    shutil.rmtree(system, ignore_errors=True)
    python, checkout = unpack_python(system), system / "checkout"
    install_wheels(system / "wheels", python)
    copy_checkout(checkout, crate)
    emulated = [EMULATOR, "-cpu", "cortex-a72", "-L", system]
    emulated += ["-E", f"PYTHONPATH={system / 'wheels'}", "-U", "SHARESMITH_SIMD", python]
    listing = "from sharesmith._base.simd import kernels; print(*kernels())"
    if (found := call(*emulated, "-c", listing, cwd=checkout).split()) != ["neon", "portable"]:
        sys.exit(f"FAILED: the kernels are {found}, not NEON and the portable one")
    printed = call(*emulated, "-m", "pytest", "-v", *kernel_tests(), cwd=checkout)
    shutil.rmtree(system)
    return printed


def main() -> int:
    if missing := missing_tools():
        print(f"Skipped: this needs {', '.join(missing)}. {HOW_TO_GET}")
        return 0
    files = [ROOT / name for name in sources()]
    files += [ROOT / "requirements.lock", *ROOT.glob("tests/**/*.py")]
    compiler = call("rustc", "--version", cwd=ROOT).strip()
    key = [compiler, digest(file.read_bytes() for file in sorted(files))]
    print(f"Built for {TARGET} by {compiler}, and run under {EMULATOR}, not on an Arm processor.")
    print(cached("arm64", key, run_tests))
    return 0


if __name__ == "__main__":
    sys.exit(main())
