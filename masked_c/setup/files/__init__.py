"""Set-up files for a function in an ELF file: our TOML, and PROLEAD's JSON."""

from __future__ import annotations

from pathlib import Path

from sharesmith._base.document import Document
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.setup.files.described import DescribedCall
from sharesmith._masked_c.setup.files.prolead import read_prolead
from sharesmith._masked_c.setup.files.toml_setup import read_toml


def describes_call(path: Path) -> bool:
    """Tell such a set-up from that of a whole firmware, which goes with an ELF file too."""
    document = Document(path)
    return document.is_json or "function" in document.root.table()


def read_call(path: Path, image: Image) -> DescribedCall:
    """Read a set-up in either format, and hold it to the image's symbols."""
    document = Document(path)
    return (read_prolead if document.is_json else read_toml)(document.root, image)
