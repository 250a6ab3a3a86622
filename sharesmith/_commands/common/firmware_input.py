"""Opens the firmware that `flash`, `capture` or `run` is given in place of a design."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError
from sharesmith._base.options import flag
from sharesmith._masked_c.firmware.image import is_image
from sharesmith._masked_c.setup.files import describes_call
from sharesmith._traces.campaign.user_firmware import ON_TARGET, UserFirmware

_FOR_NETLISTS = ("top", "include", "define", "liberty")


def open_firmware(
    source: Any, arguments: dict[str, Any], *, may_be_table: bool = False
) -> UserFirmware | None:
    """Return None if the source is something else. A table of hex digits may be in a .hex file."""
    if not isinstance(source, str | os.PathLike):
        return None
    path, is_on_target = Path(source), source == ON_TARGET
    suffixes = (".elf",) if may_be_table else (".elf", ".hex")
    is_named_so = path.suffix.lower() in suffixes and not os.path.isdir(path)
    if not (is_on_target or is_named_so or is_image(path)):
        return None
    if arguments.get("setup") is not None and describes_call(Path(arguments["setup"])):
        return None
    for name in filter(arguments.get, _FOR_NETLISTS):
        raise InputError(f"{flag(name)} is for a netlist, not for a firmware. Drop it.")
    setup = arguments["setup"]
    return UserFirmware.of(None if is_on_target else path, None if setup is None else Path(setup))
