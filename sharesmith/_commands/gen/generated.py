"""The catalogue's Verilog and C as they are committed. `make regenerate` rewrites them."""

from __future__ import annotations

from pathlib import Path

from sharesmith import _masked_c, _masked_rtl
from sharesmith._base.files import write_atomically
from sharesmith._commands.gen.design_sources import emit_sources
from sharesmith._share_gen.sbox import catalogue
from sharesmith._share_gen.threshold.derive import derive

RTL_FOLDER = Path(_masked_rtl.__file__).with_name("generated")
C_FOLDER = Path(_masked_c.__file__).with_name("generated")


def generated_files(name: str) -> dict[Path, str]:
    """Return the sources of one S-box, at 3 and at 4 shares, by their place."""
    sbox = catalogue.lookup(name)
    return {
        (RTL_FOLDER if file.endswith(".v") else C_FOLDER) / file: text
        for shares in (3, 4)
        for file, text in emit_sources(derive(sbox, shares).circuit, sbox).items()
    }


def main() -> None:
    files = {path: text for n in catalogue.names() for path, text in generated_files(n).items()}
    for stale in {*RTL_FOLDER.glob("*"), *C_FOLDER.glob("*")} - files.keys():
        stale.unlink()
    for path, text in files.items():
        write_atomically(path, text)


if __name__ == "__main__":
    main()
