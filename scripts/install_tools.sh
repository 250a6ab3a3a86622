#!/bin/sh
# Installs the system tools that are missing or, where it may not, prints the line that does.
set -eu
cd "$(dirname "$0")/.."
apt="" brew="" conda=""

# want APT BREW CONDA
want() {
    apt="$apt $1" brew="$brew${2:+ $2}" conda="$conda${3:+ $3}"
}
has() {
    command -v "$1" >/dev/null 2>&1
}

has yosys || want yosys yosys yosys
has verilator || want verilator verilator verilator
has arm-none-eabi-gcc || want gcc-arm-none-eabi arm-none-eabi-gcc ""
has nextpnr-ice40 || want nextpnr-ice40 nextpnr-ice40 ""
has icepack || want fpga-icestorm icestorm ""
has iverilog || want iverilog icarus-verilog iverilog
# Only Debian and its kin package these two. Without them 'cost' gives no delay or energy.
if has apt-get; then
    has sta || want opensta "" ""
    [ -f /usr/share/qflow/tech/osu018/osu018_stdcells.lib ] || want qflow-tech-osu018 "" ""
fi
{ has cc && has c++; } || want g++ gcc cxx-compiler

python=$(scripts/find_python.sh)
"$python" -c 'import ensurepip' 2>/dev/null || want python3-venv "" ""
# One dependency of ChipWhisperer is built from source.
headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
[ -f "$headers/Python.h" ] || want python3-dev "" ""
# ChipWhisperer reaches a real board through it. Elsewhere 'sharesmith doctor' says how to get it.
if has apt-get && ! "$python" -c 'import ctypes; ctypes.CDLL("libusb-1.0.so.0")' 2>/dev/null; then
    want libusb-1.0-0 "" ""
fi

needed=$(sed -n 's/^rust-version = "1\.\([0-9]*\)"/\1/p' native/Cargo.toml)
found=$(rustc --version 2>/dev/null | sed -n 's/^rustc 1\.\([0-9]*\).*/\1/p')
if [ "${found:-0}" -lt "$needed" ] || ! has cargo; then
    if has rustup; then
        echo "sharesmith needs Rust 1.$needed or later. Run: rustup update stable" >&2
        exit 2
    fi
    # Debian 12's plain rustc is 1.63; these current packages take its place.
    want "rustc-web cargo-web" rust rust
fi

[ -n "$apt" ] || exit 0
if has apt-get; then
    sudo=""
    [ "$(id -u)" = 0 ] || sudo="sudo -n"
    if $sudo true 2>/dev/null; then
        echo "Installing:$apt"
        $sudo apt-get update -qq
        # shellcheck disable=SC2086
        $sudo env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends $apt >/dev/null
        exit 0
    fi
    line="sudo apt-get install --no-install-recommends$apt"
elif has brew; then
    line="brew install$brew"
elif has conda && [ -n "$conda" ]; then
    line="conda install -c conda-forge$conda"
else
    line="(with your package manager, these or their equivalents)$apt"
fi
echo "Some tools are missing. Install them, then run make again:" >&2
echo "    $line" >&2
exit 2
