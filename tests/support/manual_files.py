"""The files and variables that the manual's examples take the reader to have."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import sharesmith
from sharesmith._masked_rtl.netlist.libraries.liberty import GE_LIBRARY
from sharesmith._share_gen.cipher.design import open_design
from support.code.cortex import build_elf

_TRACES, _SAMPLES = 600, 1200


def variables():
    """Noise, so that every test on it passes."""
    rng = np.random.default_rng(0)
    traces = rng.normal(0, 10, (_TRACES, _SAMPLES)).round().astype(np.int16)
    labels = rng.integers(0, 2, len(traces))
    classes = {"fixed": traces[labels == 0], "random": traces[labels == 1]}
    return {"traces": traces, "labels": labels, "batches": [(traces, labels)], **classes}


def _traces(which):
    def write(path):
        given = variables()
        if path.suffix == ".npy":
            return np.save(path, given[which])
        options = {}
        with tempfile.TemporaryDirectory() as folder:
            if which == "traces":
                texts = np.random.default_rng(1).integers(0, 256, (2, len(given[which]), 16), "u1")
                texts[0, given["labels"] == 0] = 0
                data = {name: Path(folder, f"{name}.npy") for name in ("plaintext", "ciphertext")}
                for file, values in zip(data.values(), texts, strict=True):
                    np.save(file, values)
                options = {"data": data}
            sharesmith.convert(given[which], output=path, **options)

    return write


def _store(path):
    design = sharesmith.gen("gift", shares=3, output="store-design")
    sharesmith.capture(design, target="sim-m4", n=1000, noise=30, output=path)


def _elf(path):
    design = sharesmith.gen("present", shares=3, output="my-source")
    flags = ["-mcpu=cortex-m4", "-mthumb", "-g", "-nostdlib", "-Wl,-e,my_sbox"]
    source = Path(design, design.c_cortex_m[0])
    source.write_text(source.read_text().replace(design.top, "my_sbox"))
    subprocess.run(["arm-none-eabi-gcc", *flags, source, "-o", path], check=True)


def _design():
    """The one that the page generated last."""
    return open_design(max(Path().glob("*/design.json"), key=os.path.getmtime).parent)


def _firmware(path):
    design = _design()
    shutil.copy(build_elf(design, design.directory, core="m4"), path)


FILES = {
    "firmware.elf": _firmware,
    "my_cells.lib": lambda path: shutil.copy(GE_LIBRARY, path),
    "my_box.txt": lambda path: path.write_text("c 5 6 b 9 0 a d 3 e f 8 4 7 1 2"),
    "my.elf": _elf,
    "store": _store,
    "labels.csv": lambda path: np.savetxt(path, variables()["labels"], fmt="%d"),
    "both.npz": lambda path: np.savez(path, **{k: variables()[k] for k in ("fixed", "random")}),
    **{name: _traces("traces") for name in ("traces.npy", "scope.trs", "capture.cwp")},
    **{name: _traces("traces") for name in ("set.ets", "aes.ets")},
    **{f"{n}.{end}": _traces(n) for n in ("fixed", "random") for end in ("npy", "trs")},
}


def provide(words):
    """Make, in the current folder, each such file that is named and does not exist yet."""
    for name in words:
        if name in FILES and not Path(name).exists():
            FILES[name](Path(name))
