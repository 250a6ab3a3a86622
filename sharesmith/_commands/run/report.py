"""Writes the result of `run` as one HTML file that needs nothing else."""

from __future__ import annotations

from pathlib import Path

import sharesmith
from sharesmith._base.files import write_atomically
from sharesmith._base.typed_numbers import short_hex
from sharesmith._commands.run import report_figures
from sharesmith._commands.run.report_place import sealed
from sharesmith._commands.run.result import VERDICTS, RunResult
from sharesmith._share_gen.design import Design
from sharesmith._share_gen.design_files import fingerprint, is_unedited

_TEMPLATES = Path(__file__).with_name("data")


def write_report(result: RunResult, design: Design, seed: int) -> None:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"thousands": "{:,}".format, "hex": short_hex}
    page = environment.get_template("report.html").render(
        run=result,
        design=design,
        # A design that somebody wrote or edited may not be what its manifest describes.
        generated=design.manifest if is_unedited(design) else None,
        fingerprint=fingerprint(design),
        seed=seed,
        version=sharesmith.__version__,
        verdicts=VERDICTS,
        figures=report_figures,
    )
    write_atomically(result.report, sealed(page))
