"""The FPGA boards, as data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).parents[1] / "data" / "fpga"


@dataclass(frozen=True)
class FpgaBoard:
    """`verilog` defines `top`, all the logic of the chip; `other_files` are for the later tools.

    `inputs` and `outputs` are its ports but the clocks, in the order of their bits in a word of
    pins. `synthesis` leaves nothing but LUTs and flip-flops.
    """

    name: str
    chip: str
    logic_cells: int
    flip_flops: int
    top: str
    verilog: str
    other_files: tuple[str, ...]
    clocks: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    synthesis: str
    mapping_note: str


CW305 = FpgaBoard(
    name="cw305",
    chip="XC7A100T",
    logic_cells=63_400,
    flip_flops=126_800,
    top="sharesmith_cw305",
    verilog="cw305.v",
    other_files=("cw305_pads.v", "cw305.xdc", "build.tcl"),
    clocks=("clk", "usb_clk"),
    inputs=("usb_din", "usb_addr", "usb_rdn", "usb_wrn", "usb_cen", "usb_trigger"),
    outputs=("trigger", "usb_drive", "usb_dout"),
    # The script's own first step spends seconds on the vendor's other cells. A recent Yosys
    # maps with ABC9, which takes the sizes and delays of the LUTs from their specify blocks.
    synthesis=(
        "read_verilog -lib -specify +/xilinx/cells_sim.v; "
        "hierarchy -check -top sharesmith_cw305; "
        "synth_xilinx -run prepare: -flatten -noiopad -noclkbuf -nobram -nolutram -nosrl -nodsp "
        "-nocarry -nowidelut"
    ),
    mapping_note="as Yosys maps them, which is not Vivado's mapping",
)
ICE40 = FpgaBoard(
    name="cw312-ice40",
    chip="iCE40UP5K",
    logic_cells=5280,
    flip_flops=5280,
    top="sharesmith_ice40",
    verilog="ice40.v",
    other_files=("ice40.pcf",),
    clocks=("clk",),
    inputs=("rx",),
    outputs=("trigger", "tx"),
    synthesis="synth_ice40 -nobram -nocarry",
    mapping_note="in the netlist that is placed and routed",
)
FPGA_BOARDS = {board.name: board for board in (CW305, ICE40)}
