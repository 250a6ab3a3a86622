"""Small Verilog files for the tests of reading and verifying."""

import re
from pathlib import Path

CIRCUITS = Path(__file__).resolve().parents[3] / "docs" / "circuits"

# Cells as vendors write them: two outputs, inverted and scanned flip-flops, and unusable ones.
VENDOR_LIBERTY = r"""
/* A header; with a "quote and a { brace */
library ("vendor") {
  time_unit : "1ns" ;
  capacitive_load_unit (1, ff);
  lu_table_template (t) { variable_1 : input_net_transition; index_1 ("1, 2"); }
  cell ("IV") { area : 1.5; pg_pin (VDD) { pg_type : primary_power; }
    pin (I) { direction : input; } pin (ZN) { direction : "output"; function : "I'"; } }
  cell (BF) { area : 2; pin (I) { direction : input; }
    pin (Z) { direction : output; function : "I"; } }
  cell (ND) { area : 2; pin (A1) { direction : input; } pin (A2) { direction : input; }
    pin (ZN) { direction : output; function : "(A1 A2)'"; } }
  cell (NR) { area : 2; pin (A1) { direction : input; } pin (A2) { direction : input; }
    pin (ZN) { direction : output; function : "!(A1+A2)"; } }
  cell (HA) { area : 7; pin (A) { direction : input; } pin (B) { direction : input; }
    pin (S) { direction : output; function : "A^B"; }
    pin (CO) { direction : output; function : "A*B"; } }
  cell (X3) { area : 9; pin (A) { direction : input; } pin (B) { direction : input; }
    pin (C) { direction : input; } pin (Z) { direction : output; function : "A^B^C"; } }
  cell (FDN) { area : 10; ff ("IQ", "IQN") { clocked_on : "CP"; next_state : "D"; }
    pin (CP) { direction : input; } pin (D) { direction : input; }
    pin (QN) { direction : output; function : "IQN"; } }
  cell (SDR) { area : 20;
    ff (IQ, IQN) { clocked_on : "CP"; next_state : "(SE*SI)+(!SE*D)"; clear : "!RN"; }
    pin (CP, D, SE, SI, RN) { direction : input; }
    pin (Q) { direction : output; function : "IQ"; }
    pin (QN) { direction : output; function : "IQN"; } }
  cell (LAT) { area : 6; latch (IQ, IQN) { enable : "G"; data_in : "D"; }
    pin (G) { direction : input; } pin (D) { direction : input; }
    pin (Q) { direction : output; function : "IQ"; } }
  cell (TBUF) { area : 6; pin (A) { direction : input; } pin (E) { direction : input; }
    pin (Z) { direction : output; function : "A"; three_state : "!E"; } }
}
"""


def module(folder, body, ports="input clk, x0, x1, rnd, output y0, y1", name="m.v"):
    """Write a module whose body starts at line 2."""
    path = folder / name
    path.write_text(f"module m ({ports});\n{body}\nendmodule\n")
    return path


def labelled(folder, body, ports="input clk, x0, x1, rnd, output y0, y1", name="m.v"):
    """Write a module in which the ports with an S-box's names have those roles as attributes."""
    declared, kind = [], ""
    for item in re.split(r',(?=(?:[^"]*"[^"]*")*[^"]*$)', ports):
        attribute, own, port = re.fullmatch(r" *(\(\*.*\*\))? *(.*?) *(\w+)", item).groups()
        kind = own or kind
        share = re.fullmatch(r"[xy](\d)", port)
        role = f"[:0]_{share[1]}" if share else {"clk": "clock", "rnd": "refresh"}.get(port)
        attribute = attribute or (f'(* SILVER = "{role}" *)' if role else "")
        declared.append(f"{attribute} {kind} {port}")
    return module(folder, body, ", ".join(declared), name)


def vendor_library(folder):
    path = folder / "vendor cells.lib"
    path.write_text(VENDOR_LIBERTY)
    return path


CLOCK_GATE = """(* keep_hierarchy *) module gate (input clk, input enable, output gated);
  reg open; always @* if (!clk) open = enable;
  assign gated = clk & open;
endmodule
"""


def gated_register(folder, gate=CLOCK_GATE, more="", width=4):
    """Write a register that takes `a` where `en` is high, beside one that always does."""
    ports = f"input clk, en, input [{width - 1}:0] a, output reg [{width - 1}:0] y, output reg z"
    body = f"""wire gated; gate g (.clk(clk), .enable(en), .gated(gated));
      always @(posedge gated) y <= a;
      {more or "always @(posedge clk) z <= a[0];"}"""
    path = module(folder, body, ports)
    path.write_text(path.read_text() + gate)
    return path
