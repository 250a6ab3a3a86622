"""Executes each notebook in a kernel, with its size variable reduced."""

import re
import sys
import tempfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

import sharesmith

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
# For each notebook's number: its size, and what its text says that the outputs show.
REDUCED = {
    "1": ("NUM_TRACES = 5000", ["0 of 16 cases if b = 0", "Order 1: no leak"]),
    "2": ("NUM_TRACES = 5000", ["<svg", "glitches: secure = True", "Order 1: no leak"]),
    "3": ("NUM_TRACES = 500", ["<svg", "emulated traces", "PASS: ", "LEAK: "]),
    "4": ("NUM_TRACES = 1500", ["<svg", "LEAK: ", "Key byte 0 is 0x2b"]),
    "5": ('SCHEMES = {"gift-cofb": (1,)}', ["<svg", "image/png", "Key unprotected"]),
}
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@each_notebook
def test_it_is_clean_and_uses_only_public_names(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(notebook))
    text = "\n".join(cell.source for cell in notebook.cells)
    assert set(re.findall(r"\bsharesmith\.(\w+)", text)) <= set(sharesmith.__all__)
    assert not re.search(r"\._[a-z]", text)
    assert all((path.parent / link).exists() for link in re.findall(r"\]\(([\w./-]+)\)", text))


@each_notebook
def test_it_runs(path, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    # This environment's kernel, not one that the user has registered under the same name.
    monkeypatch.setenv("JUPYTER_PATH", str(Path(sys.prefix, "share", "jupyter")))
    notebook = nbformat.read(path, as_version=4)
    size, expected = REDUCED[path.name[0]]
    settings = code_cells(notebook)[0]
    assert re.search(rf"(?m)^{size.split()[0]} = ", settings.source)
    assert "EMULATE = False" not in settings.source
    settings.source += f"\n{size}"
    # Parallel workers would race for TCP ports, and a socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        config = Config({"KernelManager": {"transport": "ipc", "ip": f"{sockets}/kernel"}})
        NotebookClient(notebook, config=config, startup_timeout=300).execute(cwd=tmp_path)
    shown = str([cell.outputs for cell in code_cells(notebook)])
    assert [text for text in expected if text not in shown] == []
    assert not re.search(r"[A-Z]\w+Warning", shown)
