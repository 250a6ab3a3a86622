"""The statistical probing test against PROLEAD, on one core each.

PROLEAD=PATH python bench/speed/sampler.py

Both read the same netlist, library and configuration, so they have the same probes and as many
simulations. The libraries are those in `libs` beside the program, or one folder up. With
$SHARESMITH_OUTSIDE, some of PROLEAD's own examples are run too.

Each then drops the probe sets that it finds needless, by its own rules, so the table gives the
number that each tests. PROLEAD keeps full tables, as we do: its compact mode is a weaker test.

Times are CPU seconds, without the reading of the netlist. For PROLEAD, a run of 64 simulations is
subtracted, which also leaves out its listing of the probe sets; ours includes that.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import sharesmith
from sharesmith._base.progress import silent
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._masked_rtl.setup.files import read_setup
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.interop.prolead import configuration, gate_verilog
from sharesmith._verify.netlist.design_rtl import build_rtl
from sharesmith._verify.sampled.probing.sample import sample_run

TARGET = 20
STEP = 128_000
SBOXES = {"gift": 12 * STEP, "ascon": 4 * STEP}
EXAMPLES = {"PRESENT_Sbox_TI_d1_Uniform": 4 * STEP, "AES_Sbox_DOM_d1": 32_768}


class Case(NamedTuple):
    name: str
    verilog: Path
    top: str
    library: str
    settings: dict[str, Any]
    simulations: int


class Timing(NamedTuple):
    seconds: float
    sets: int


def cases(folder: Path) -> Iterator[Case]:
    for name, simulations in SBOXES.items():
        sharesmith.gen(name, output=folder / name)
        design, verilog = open_design(folder / name), folder / f"{name}.v"
        netlist, _ = build_rtl(design)
        verilog.write_text(gate_verilog(netlist))
        settings = json.loads(configuration(netlist_setup(design), netlist))
        yield Case(f"our {name} S-box", verilog, design.top, "custom", settings, simulations)
    outside = os.environ.get("SHARESMITH_OUTSIDE")
    for name, simulations in EXAMPLES.items() if outside else ():
        example = Path(outside or "", "PROLEAD", "examples", "prolead", name)
        settings = json.loads((example / "results" / "server_config.json").read_text())
        yield Case(name, example / "gate" / "design.v", "circuit", "nang45", settings, simulations)


def write_settings(case: Case, simulations: int, path: Path) -> Path:
    counts = {
        "number_of_simulations": simulations,
        "number_of_simulations_per_step": min(simulations, STEP),
    }
    settings = {key: value for key, value in case.settings.items() if key != "$schema"} | {
        "simulation": case.settings["simulation"] | counts,
        "performance": {"max_number_of_threads": "1", "minimize_probing_sets": "aggressive"},
    }
    path.write_text(json.dumps(settings))
    return path


def time_theirs(program: str, case: Case, library: Path, settings: Path) -> Timing:
    name = json.loads(library.read_text())["libraries"][0]["name"]
    files = ["-l", library, "-n", name, "-d", case.verilog, "-m", case.top, "-c", settings]
    before = sum(os.times()[2:4])
    done = subprocess.run(
        [program, *map(str, files)], cwd=settings.parent, capture_output=True, text=True
    )
    seconds = sum(os.times()[2:4]) - before
    sets = re.search(r"(\d+) probing sets remain", done.stdout)
    if done.returncode or not sets or not re.search("OKAY|LEAKAGE", done.stdout):
        sys.exit(f"PROLEAD gave no verdict on {case.name}:\n{done.stdout[-500:]}{done.stderr}")
    return Timing(seconds, int(sets[1]))


def time_ours(case: Case, library: Path, settings: Path) -> Timing:
    netlist = elaborate([case.verilog], case.top, liberty=[library])
    started = time.process_time()
    run, budget = read_setup(settings, netlist), Budget(Limits(threads=1))
    check = sample_run(netlist, run, run.model or "glitch", 1, None, budget, silent)
    seconds = time.process_time() - started
    sets = re.search(r"([\d,]+) probe sets", check.argument)
    if check.limited or not check.found_no_leak or not sets:
        sys.exit(f"{case.name} is secure, and needs the whole sample: {check.argument}")
    return Timing(seconds, int(sets[1].replace(",", "")))


def main() -> int:
    if not (found := shutil.which(os.environ.get("PROLEAD", ""))):
        print("Skipped: set PROLEAD to the path of that program.")
        return 0
    program = Path(found).resolve()
    libraries = next((up / "libs" for up in program.parents[:2] if (up / "libs").is_dir()), None)
    if libraries is None:
        sys.exit(f"PROLEAD's folder libs is neither beside {program} nor one folder up.")
    print("| Circuit | Simulations | Our sets | PROLEAD's | Ours, s | PROLEAD, s | Ratio |")
    print("|---|---|---|---|---|---|---|")
    misses = 0
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "settings.json")
        for case in cases(Path(name)):
            library = libraries / f"{case.library}.json"
            start, whole = (
                time_theirs(str(program), case, library, write_settings(case, count, path))
                for count in (64, case.simulations)
            )
            ours, sets = time_ours(case, library, path)
            theirs = whole.seconds - start.seconds
            print(
                f"| {case.name} | {case.simulations:,} | {sets:,} | {whole.sets:,} | {ours:.3f} "
                f"| {theirs:.1f} | {theirs / ours:,.0f} |",
                flush=True,
            )
            misses += theirs < TARGET * ours
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
