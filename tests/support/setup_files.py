"""A small masked AND, with one way of driving it in each format of set-up file."""

import copy
import json

CORE = """
module core(input clk, rst, en, input [3:0] d, input [2:1] key, input rnd, spare,
            output q0, q1, output reg done);
  reg [3:0] t;
  always @(posedge clk)
    if (rst) {done, t} <= 0;
    else if (en) {done, t} <= {1'b1, d[0] & d[1] ^ key[2], d[0] & d[3] ^ rnd,
                               d[2] & d[1] ^ rnd, d[2] & d[3]};
  assign q0 = t[3] ^ t[2], q1 = t[1] ^ t[0];
endmodule
"""

TOML = """\
cycles = 4

[secrets]
x = { bits = 2, shares = 2 }

[inputs]
rst = [1, 0]
en = [0, 1, 0]
"d[1:0]" = [0, "x.0", 0]
"d[3:2]" = [0, "x.1", 0]
key = 1
rnd = "fresh"
spare = 0

[outputs]
y = { shares = ["q0", "q1"], when = "done" }

[classes]
ones = { x = 3, y = 1 }
"""


def step(**signals):
    return {"signals": [{"name": name, "value": value} for name, value in signals.items()]}


_CONFIGURATION = {
    "performance": {"max_number_of_threads": "half", "compact_distributions": True},
    "hardware": {"clock_signal_name": "clk"},
    "simulation": {
        "groups": ["2'b$$", "2'b11"],
        "number_of_clock_cycles": 6,
        "number_of_simulations": 6400,
        "always_random_inputs": ["rnd"],
        "output_shares": ["q0", "q1"],
        "expected_output": ["1'b$", "1'b1"],
        "input_sequence": [
            step(rst="1'b1", en="1'b0", d="4'h0", key="2'b01") | {"hold_for_cycles": 2},
            step(rst="1'b0", en="1'b1", **{"d[1:0]": "group_in0[1:0]", "d[3:2]": "group_in1[1:0]"}),
            step(en="1'b0", d="4'h0"),
        ],
    },
    "side_channel_analysis": {"order": 1},
}


def configuration(**sections):
    """PROLEAD's JSON, with some keys of some sections replaced, or removed by None."""
    whole = copy.deepcopy(_CONFIGURATION)
    for name, keys in sections.items():
        merged = whole.get(name, {}) | keys
        whole[name] = {key: value for key, value in merged.items() if value is not None}
    return json.dumps(whole, indent=1)


def edited(text, *changes):
    """Replace the first, third, ... of `changes` by the one after it."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text
