"""Draws docs/report.png again: python scripts/readme_figure.py"""

import io
import tempfile
from pathlib import Path

from PIL import Image

import sharesmith
from sharesmith._commands.run.report_figures import first_order_figure

with tempfile.TemporaryDirectory() as folder:
    (outcome,) = sharesmith.run("gift", shares=3, target="sim-m4", n=100_000, output=folder).targets
drawn = io.BytesIO()
first_order_figure(outcome).savefig(drawn, format="png", dpi=110)
small = Image.open(drawn).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
small.save(Path(__file__).resolve().parents[1] / "docs" / "report.png", optimize=True)
