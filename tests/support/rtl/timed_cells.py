"""A cell library whose figures are round enough for a calculation by hand, and the OSU cells."""

import os

import pytest

from sharesmith._masked_rtl.netlist.yosys import elaborate, synthesize
from sharesmith._masked_rtl.physical.buffers import add_buffers
from sharesmith._masked_rtl.physical.tables import Library, default_liberty


def osu_cells():
    if default_liberty() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs qflow-tech-osu018")
    return default_liberty()


def _scalars(**values):
    return " ".join(f'{name} (scalar) {{ values ("{v}"); }}' for name, v in values.items())


def _output(pin, function, causes, delay, fall, rise, more=""):
    timing = _scalars(cell_fall=delay, cell_rise=delay, fall_transition=50, rise_transition=50)
    power = _scalars(fall_power=fall, rise_power=rise)
    return f"""pin ({pin}) {{ direction : output; function : "{function}";
      timing () {{ related_pin : "{causes}"; {more} {timing} }}
      internal_power () {{ related_pin : "{causes}"; {power} }} }}"""


def _gate(name, area, pins, function, delay, fall, rise):
    inputs = " ".join(f"pin ({pin}) {{ direction : input; capacitance : 10; }}" for pin in pins)
    output = _output("Y", function, " ".join(pins), delay, fall, rise)
    return f"cell ({name}) {{ area : {area}; cell_leakage_power : 2;\n{inputs}\n{output} }}"


# At 2 V an input of 10 fF takes 20 fJ on each edge. Times are in ps and energies in fJ.
ROUND_LIBERTY = f"""library (round) {{
  delay_model : table_lookup; time_unit : "1ps"; voltage_unit : "1V"; nom_voltage : 2;
  capacitive_load_unit (1, ff); leakage_power_unit : "1nW";
  input_threshold_pct_rise : 50; input_threshold_pct_fall : 50;
  output_threshold_pct_rise : 50; output_threshold_pct_fall : 50;
  slew_lower_threshold_pct_rise : 20; slew_lower_threshold_pct_fall : 20;
  slew_upper_threshold_pct_rise : 80; slew_upper_threshold_pct_fall : 80;
  {_gate("INV", 1, "A", "!A", 100, 1, 2)}
  {_gate("BUF", 2, "A", "A", 300, 3, 4)}
  {_gate("NAND", 2, "AB", "!(A&B)", 120, 5, 6)}
  {_gate("XOR", 4, "AB", "A^B", 200, 7, 8)}
  cell (FF) {{ area : 8; cell_leakage_power : 5;
    ff (IQ, IQN) {{ clocked_on : "CK"; next_state : "D"; }}
    pin (CK) {{ direction : input; clock : true; capacitance : 10;
      internal_power () {{ {_scalars(fall_power=30, rise_power=40)} }} }}
    pin (D) {{ direction : input; capacitance : 10;
      internal_power () {{ {_scalars(fall_power=9, rise_power=9)} }}
      timing () {{ related_pin : "CK"; timing_type : setup_rising;
        {_scalars(fall_constraint=70, rise_constraint=70)} }} }}
    {_output("Q", "IQ", "CK", 250, 11, 12, "timing_type : rising_edge;")} }}
}}
"""


def round_cells(folder, text=ROUND_LIBERTY):
    path = folder / "round cells.lib"
    path.write_text(text)
    return path


def as_written(file, liberty):
    return add_buffers(elaborate([file], "m", liberty=liberty), Library(liberty))


def as_mapped(files, top, liberty):
    return add_buffers(synthesize(files, top, liberty=liberty), Library(liberty))
