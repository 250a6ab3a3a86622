"""scripts/install_tools.sh on made-up machines, whose apt is a few lines of shell."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = {
    "g++": "cc c++", "yosys": "yosys", "verilator": "verilator", "opensta": "sta",
    "gcc-arm-none-eabi": "arm-none-eabi-gcc", "nextpnr-ice40": "nextpnr-ice40",
    "fpga-icestorm": "icepack", "iverilog": "iverilog", "python3-venv": "python3",
    "python3-dev": "", "libusb-1.0-0": "", "rustc-web": "rustc", "cargo-web": "cargo",
}  # fmt: skip
# As the real one does, it installs nothing if one package is unknown or broken.
APT_GET = """echo "$*" >> $HOME/calls
case $1 in
indextargets) [ ! -e $HOME/updated ] || echo Packages ;;
update) : > $HOME/updated ;;
install) shift 4
    for name; do [ -d $HOME/archive/$name ] && [ ! -e $HOME/broken-$name ] || exit 100; done
    for name; do cp -R $HOME/archive/$name/. $HOME/bin; done ;;
esac"""
APT_CACHE = '[ -e $HOME/updated ] && [ -d $HOME/archive/$2 ] && echo "  Candidate: {}+dfsg1-1"'

pytestmark = pytest.mark.skipif(not shutil.which("dpkg"), reason="needs dpkg to compare versions")


def write_program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def machine(home, without=(), rust="1.96.0", **present):
    (home / "bin").mkdir()
    for name in ("dirname", "sed", "env", "true", "cp", "dpkg"):
        (home / "bin" / name).symlink_to(shutil.which(name))
    for package in PROGRAMS.keys() - set(without):
        (home / "archive" / package).mkdir(parents=True)
        for program in PROGRAMS[package].split():
            text = f"echo rustc {rust}" if program == "rustc" else ""
            write_program(home / "archive" / package / program, text)
    stock = {"apt-get": APT_GET, "apt-cache": APT_CACHE.format(rust), "id": "echo 0"}
    for name, text in (stock | present).items():
        write_program(home / "bin" / name, text)


def install(home):
    settings = {"HOME": str(home), "PATH": str(home / "bin")}
    script = ROOT / "scripts/install_tools.sh"
    done = subprocess.run([script], env=settings, capture_output=True, text=True)
    return done.returncode, done.stderr, {path.name for path in (home / "bin").iterdir()}


def test_a_bare_machine_gets_everything_and_a_second_run_leaves_apt_alone(tmp_path):
    machine(tmp_path)
    status, _, programs = install(tmp_path)
    assert status == 0 and programs >= set(" ".join(PROGRAMS.values()).split())
    (tmp_path / "calls").write_text("")
    assert install(tmp_path)[0] == 0
    assert set((tmp_path / "calls").read_text().split()) <= {"indextargets"}


@pytest.mark.parametrize("is_listed", [False, True], ids=["unknown", "broken"])
@pytest.mark.parametrize(
    ("package", "loss"),
    [("opensta", "the delay"), ("fpga-icestorm", "the board cw312-ice40"), ("yosys", "verify")],
)
def test_one_package_that_cannot_be_had_turns_off_only_its_part(tmp_path, package, loss, is_listed):
    machine(tmp_path, without=[] if is_listed else [package])
    (tmp_path / f"broken-{package}").touch()
    status, said, programs = install(tmp_path)
    assert status == 0 and f"Turned off: {loss}" in said and f"for want of {package}." in said
    assert set(" ".join(PROGRAMS.values()).split()) - programs == {PROGRAMS[package]}


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"without": ["rustc-web", "cargo-web"]}, "https://rustup.rs"),
        ({"rust": "1.85.0"}, "https://rustup.rs"),
        ({"rustup": ""}, "rustup update stable"),
    ],
)
def test_an_old_rust_is_kept_and_the_way_to_a_new_one_is_named(tmp_path, options, advice):
    machine(tmp_path, rustc="echo rustc 1.75.0", cargo="", **options)
    status, said, programs = install(tmp_path)
    assert status == 2 and "needs Rust 1.89 or later" in said and advice in said
    assert "yosys" in programs and "1.75" in (tmp_path / "bin/rustc").read_text()


def test_without_the_right_to_install_it_prints_the_lines(tmp_path):
    machine(tmp_path, id="echo 1000")
    (tmp_path / "updated").touch()
    status, said, programs = install(tmp_path)
    assert status == 2 and "yosys" not in programs
    assert "The build needs g++. Run: sudo apt-get install g++" in said
    assert "sudo apt-get install rustc-web cargo-web" in said and "Python 3.11 or later" in said
