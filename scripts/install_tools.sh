#!/bin/sh
# Installs the system tools that are missing, and says what each one that it cannot get turns off.
# It fails only for what the build itself needs.
set -eu
cd "$(dirname "$0")/.."
oldest_rust=$(sed -n 's/^rust-version = "1\.\([0-9]*\)"/\1/p' native/Cargo.toml)

has() {
    command -v "$1" >/dev/null 2>&1
}
python_runs() {
    python=$(scripts/find_python.sh 2>/dev/null) && "$python" -c "$1" 2>/dev/null
}
has_rust() {
    found=$(rustc --version 2>/dev/null | sed -n 's/^rustc 1\.\([0-9]*\).*/\1/p')
    [ "${found:-0}" -ge "$oldest_rust" ] && has cargo
}

# Calls $1 for each missing thing, with its package for apt, Homebrew and conda, and what needs it.
each_missing() {
    { has cc && has c++; } || $1 g++ gcc cxx-compiler "the build"
    python_runs 'import ensurepip' || $1 python3-venv python python "the build"
    has yosys || $1 yosys yosys yosys "verify, cost, run and make demo"
    has ghdl || $1 ghdl ghdl "" "VHDL"
    has verilator || $1 verilator verilator verilator "tests of the Verilog, run and make demo"
    has arm-none-eabi-gcc || $1 gcc-arm-none-eabi arm-none-eabi-gcc "" \
        "Cortex-M code, firmware, run and make demo"
    has nextpnr-ice40 || $1 nextpnr-ice40 nextpnr-ice40 "" "the board cw312-ice40"
    has icepack || $1 fpga-icestorm icestorm "" "the board cw312-ice40"
    has iverilog || $1 iverilog icarus-verilog iverilog "the tests that compare with Icarus"
    has sta || $1 opensta "" "" "the delay in cost and compare"
    [ -f /usr/share/qflow/tech/osu018/osu018_stdcells.lib ] || $1 qflow-tech-osu018 "" "" \
        "delay and energy without --liberty FILE"
    # Elsewhere, Python comes with its headers, and 'sharesmith doctor' says how to get libusb.
    has apt-get || return 0
    python_runs 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' ||
        $1 python3-dev "" "" "Python packages that are built from source"
    python_runs 'import ctypes; ctypes.CDLL("libusb-1.0.so.0")' ||
        $1 libusb-1.0-0 "" "" "real ChipWhisperer boards"
}

# Prints the version that apt would install, or nothing.
candidate() {
    LC_ALL=C apt-cache policy "$1" 2>/dev/null | sed -n 's/^ *Candidate: \([0-9]\)/\1/p'
}
# Before its first update, apt knows no package.
apt_may_have() {
    [ -n "$(candidate "$1")" ] || [ -z "$(apt-get indextargets)" ]
}
# Debian's plain rustc is too old, and this takes its place. It would not replace rustup's.
apt_has_rust() {
    ! has rustup && version=$(candidate rustc-web) && [ -n "$version" ] &&
        dpkg --compare-versions "$version" ge "1.$oldest_rust"
}
collect() {
    if apt_may_have "$1"; then wanted="$wanted $1"; fi
}
apt_install() {
    $sudo env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

install_with_apt() {
    wanted=""
    each_missing collect
    [ -n "$wanted" ] || { ! has_rust && ! has rustup; } || return 0
    # One dead source fails the update, though the others are read.
    $sudo apt-get update -qq || true
    wanted=""
    each_missing collect
    if [ -n "$wanted" ]; then
        echo "Installing:$wanted"
        # shellcheck disable=SC2086
        apt_install $wanted || for package in $wanted; do apt_install "$package" || true; done
    fi
    if ! has_rust && apt_has_rust; then
        echo "Installing: rustc-web cargo-web"
        apt_install rustc-web cargo-web || true
    fi
}

report() {
    if has apt-get; then
        advice="This system's apt does not have it."
        if apt_may_have "$1"; then advice="Run: sudo apt-get install $1"; fi
    elif has brew && [ -n "$2" ]; then
        advice="Run: brew install $2"
    elif has conda && [ -n "$3" ]; then
        advice="Run: conda install -c conda-forge $3"
    else
        advice="That is Debian's name for it."
    fi
    if [ "$4" = "the build" ]; then
        echo "The build needs $1. $advice"
        status=2
    else
        echo "Turned off: $4, for want of $1. $advice"
    fi
}

report_rust() {
    echo "The build needs Rust 1.$oldest_rust or later, with cargo."
    if has rustup; then
        echo "Run: rustup update stable && rustup default stable"
    elif has apt-get && apt_has_rust; then
        echo "Run: sudo apt-get install rustc-web cargo-web"
    else
        echo "Get it from https://rustup.rs, or with: conda install -c conda-forge rust"
    fi
    status=2
}

sudo=""
[ "$(id -u)" = 0 ] || sudo="sudo -n"
if has apt-get && $sudo true 2>/dev/null; then
    install_with_apt
fi
status=0
scripts/find_python.sh >/dev/null || status=2
each_missing report >&2
has_rust || report_rust >&2
exit $status
