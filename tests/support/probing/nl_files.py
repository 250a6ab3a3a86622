"""A gadget of our own in the .nl format, and what the real SILVER printed for it."""

DOM_AND = """\
in 0 0_0
in 1 0_1
in 2 1_0
in 3 1_1
ref 4
and 0 2
and 0 3
xor 6 4
reg 7
xor 5 8
and 1 3
and 1 2
xor 11 4
reg 12
xor 10 13
out 9 0_0
out 14 0_1
"""
PASS, FAIL = "\x1b[1;32mPASS\x1b[0m", "\x1b[1;31mFAIL\x1b[0m"
SILVER_ON_DOM_AND = f"""\
[     0.000] Netlist: circuit.nl
[     0.000] Parse: 17 gate(s) / 20 signal(s)
[     0.000] Elaborate: 17 gate(s) / 20 signal(s)
[     0.001] probing.standard (d ≤ 1) -- {PASS}.\t>> Probes: <in:line2,in:line1>
[     0.008] probing.robust   (d ≤ 1) -- {PASS}.\t>> Probes: <in:line2,in:line1>
[     0.008] NI.standard      (d ≤ 1) -- {PASS}.\t>> Probes: <in:line2,in:line1>
[     0.008] NI.robust        (d ≤ 1) -- {PASS}.\t>> Probes: <in:line2,in:line1>
[     0.008] SNI.standard     (d ≤ 1) -- {PASS}.\t>> Probes: <in:line2,in:line1>
[     0.008] SNI.robust       (d ≤ 1) -- {FAIL}.\t>> Probes: <out:line16>
[     0.008] PINI.standard    (d ≤ 1) -- {FAIL}.\t>> Probes: <and:line7>
[     0.008] PINI.robust      (d ≤ 1) -- {FAIL}.\t>> Probes: <reg:line9>
[     0.008] uniformity               -- {PASS}.
"""


def write_nl(folder, text=DOM_AND):
    path = folder / "gadget.nl"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def fake_silver(folder, out=SILVER_ON_DOM_AND, err="", then="exit 0"):
    """A program that replays output, and keeps its arguments and its netlist beside itself."""
    (folder / "out").write_text(out, encoding="utf-8")
    (folder / "err").write_text(err, encoding="utf-8")
    program = folder / "fake silver"
    program.write_text(
        '#!/bin/sh\ncd "$(dirname "$0")"; echo "$@" > arguments; cp "$2" given.nl\n'
        f"cat err >&2; cat out\n{then}\n"
    )
    program.chmod(0o755)
    return program
