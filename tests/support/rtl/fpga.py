"""FPGA boards on the desk, users' own Verilog, and the harness in Verilator."""

import ctypes
import json
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.fpga.boards import CW305, FPGA_BOARDS, ICE40
from sharesmith._masked_rtl.fpga.build import build_fpga
from sharesmith._masked_rtl.fpga.chip import Waves
from sharesmith._masked_rtl.fpga.ice40 import place_and_route
from sharesmith._masked_rtl.fpga.vivado import stand_in_bitstream
from sharesmith._share_gen.design import load_design
from sharesmith._traces.boards.devices import fpga, fpga_ports
from sharesmith._traces.campaign.sbox_experiment import SboxExperiment
from support.designs import catalogue_design
from support.traces.boards import open_board

_FOLDER = tempfile.TemporaryDirectory(prefix="sharesmith-fpga-")
REFRESH = """
  reg [3:0] a, b, c;
  always @(posedge clk) {a, b, c} <= {x0 ^ rnd[3:0], x1 ^ rnd[3:0], x2};
  assign {y0, y1, y2} = {a, b ^ rnd[7:4], c ^ rnd[7:4]};
"""


def new_folder(prefix=""):
    return Path(tempfile.mkdtemp(prefix=prefix, dir=_FOLDER.name))


def gift():
    return catalogue_design("gift", 3)


@cache
def own_verilog(body=REFRESH, latency=1, random_bits=8):
    """A user's own 4-bit identity in 3 shares, saved on Windows, under awkward names."""
    folder = new_folder("own $design; [x] ")
    (folder / "the body.vh").write_text(body)
    rnd = f"input [{random_bits - 1}:0] rnd, " if random_bits else ""
    (folder / "-own 'a'.v").write_text(
        f"module own({'input clk, ' * ('clk' in body)}input [3:0] x0, x1, x2, {rnd}"
        'output [3:0] y0, y1, y2);\r\n`include "the body.vh"\r\nendmodule',
        encoding="utf-8-sig",
    )
    manifest = {"format": 1, "name": "own", "kind": "sbox", "top": "own", "table": [*range(16)]}
    manifest |= {"shares": 3, "bits_in": 4, "bits_out": 4}
    manifest |= {"latency": latency, "random_bits": random_bits}
    manifest |= {"verilog": ["-own 'a'.v"], "c": [], "c_cortex_m": []}
    (folder / "design.json").write_text(json.dumps(manifest))
    return load_design(folder)


@cache
def built(design, board):
    return build_fpga(design, FPGA_BOARDS[board], new_folder())


@cache
def image_of(design, board):
    return (stand_in_bitstream if board == CW305.name else place_and_route)(built(design, board))


class FpgaDesk:
    """A board that is plugged in for the whole test, so that the product takes the real path."""

    def __init__(self, stack, board, design=None, scope="Husky"):
        from sharesmith._traces.emulated.fpga import cw305_bench, ice40_bench

        self.board, self.design, self._stack = board, design or gift(), stack
        self.build, self.image = built(self.design, board), image_of(self.design, board)
        bench = cw305_bench if board == CW305.name else ice40_bench
        self.bus = bench(self.build, self.image, scope)
        self.scope, self.usb = self.bus.devices[0], self.bus.devices[-1]
        self.fpga = self.scope.target
        self.options = {}
        if board == CW305.name:
            self.options["bitstream"] = new_folder() / "my design.bit"
            self.options["bitstream"].write_bytes(b"a header" + self.image)
        stack.enter_context(self.bus.plugged_in())

    def open(self, **options):
        board = open_board(SboxExperiment(self.design), self.board, **self.options, **options)
        return self._stack.enter_context(board)


@pytest.fixture
def plug_in_fpga(no_waiting, monkeypatch):
    """Each design is built once."""
    monkeypatch.setattr(fpga, "build_fpga", lambda design, board, _: built(design, board.name))
    monkeypatch.setattr(
        fpga_ports, "place_and_route", lambda build: image_of(build.framing.design, ICE40.name)
    )
    with ExitStack() as stack:
        yield lambda *arguments, **options: FpgaDesk(stack, *arguments, **options)


_BENCHES = {
    ICE40.name: """
  sharesmith_ice40 chip (.clk(clk), .rx(driven[0]), .trigger(pins[0]), .tx(pins[1]));
""",
    CW305.name: """
  wire [7:0] data = driven[14] ? 8'bz : driven[7:0];
  sharesmith_cw305_pads chip (.clk(clk), .usb_clk(fast), .usb_data(data), .usb_addr(driven[12:8]),
    .usb_rdn(driven[13]), .usb_wrn(driven[14]), .usb_cen(driven[15]), .usb_trigger(driven[16]),
    .trigger(pins[0]));
  assign pins[9:1] = {data, chip.usb_drive};
""",
}
_DRIVER = """
#include "Vbench.h"
double sc_time_stamp() { return 0; }
extern "C" void *power_up() { return new Vbench; }
extern "C" void play(Vbench *bench, int ratio, int steps, uint32_t *driven, uint32_t *pins,
                     uint8_t *ticked) {
  static unsigned phase;
  for (int step = 0; step < steps; step++) {
    bench->driven = driven[step];
    bench->fast = bench->clk = 0;
    bench->eval();
    bench->fast = 1;
    bench->clk = ticked[step] = ++phase % ratio == 0;
    bench->eval();
    pins[step] = bench->pins;
  }
}
"""


@cache
def _verilated(design, board):
    folder, sources = new_folder(), built(design, board).sources
    sources.write(folder)
    (folder / "driver.cpp").write_text(_DRIVER)
    (folder / "bench.v").write_text(
        "module bench (input clk, fast, input [31:0] driven, output [31:0] pins);\n"
        f"{_BENCHES[board]}\nendmodule\n"
    )
    arguments = ["--cc", "--exe", "--build", "-o", "chip.so", "--top-module", "bench", "-Wno-WIDTH"]
    arguments += ["-CFLAGS", "-fPIC", "-LDFLAGS", "-shared", "-fno-const-bit-op-tree"]
    arguments += ["-DSHARESMITH_MERGE_GATES", "-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"]
    # This process has the system's C++ library, which is too old for the code of conda's compiler.
    arguments += ["-MAKEFLAGS", "CXX=c++ LINK=c++"]
    files = [name for name in sources.files if name.endswith(".v")]
    run_tool("verilator", [*arguments, "bench.v", "driver.cpp", *files], cwd=folder)
    library = ctypes.CDLL(str(folder / "obj_dir" / "chip.so"))
    library.power_up.restype = ctypes.c_void_p
    return library


class VerilatedChip:
    """The Verilog as it is written. On the CW305 the two clocks keep their true ratio."""

    def __init__(self, design, board):
        self.steps_per_cycle = 13 if board == CW305.name else 1
        self.triggers = []
        self._library = _verilated(design, board)
        self._bench = ctypes.c_void_p(self._library.power_up())

    def play(self, driven):
        pins, ticked = np.zeros(len(driven), np.uint32), np.zeros(len(driven), np.uint8)
        arrays = (array.ctypes.data_as(ctypes.c_void_p) for array in (driven, pins, ticked))
        self._library.play(self._bench, self.steps_per_cycle, len(driven), *arrays)
        if high := int((pins & ticked).sum()):
            self.triggers.append(high)
        return Waves(pins, np.zeros_like(pins), np.zeros((0, 0), np.uint8))
