"""Builds serial_firmware.c, which stands for a firmware that sharesmith did not make."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from sharesmith._masked_c.firmware import build
from sharesmith._masked_c.firmware.boards import BOARDS, RAM_ORIGIN
from sharesmith._share_gen.sbox import catalogue

_FOLDER = tempfile.TemporaryDirectory(prefix="sharesmith-serial-")
_SOURCES = Path(build.__file__).parents[1] / "data" / "firmware"


@cache
def firmware_file(board="cwlite-stm32f3", version="2.1", design=None):
    """Return the ELF. Beside it is the .hex that objcopy makes of it."""
    chip, pin = BOARDS[board].chip, BOARDS[board].trigger_pin
    elf = Path(_FOLDER.name, f"{board}-{version}-{design and design.top}.elf")
    sources = ["startup.c", "simpleserial.c", "sam4s.c" if chip.family == "sam4s" else "stm32.c"]
    table = ",".join(map(str, catalogue.lookup("aes").table))
    flags = f"""
        -mcpu=cortex-{chip.core} -mthumb -O1 -ffreestanding -nostdlib -DSBOX={table}
        -DFAMILY_{chip.family.upper()} -DTRIGGER_PIN={pin} {"-DTEXT" * (version == "1.1")}
        -Wl,--defsym=sharesmith_flash_origin={chip.flash_origin}
        -Wl,--defsym=sharesmith_stack_top={RAM_ORIGIN + chip.ram_bytes}
    """.split()
    files = [Path(__file__).with_suffix(".c"), *(_SOURCES / name for name in sources)]
    if design:
        flags, files = [*flags, f"-DDESIGN={design.top}", "-g"], [*files, *design.c_cortex_m]
    rest = ["-I", _SOURCES, "-T", _SOURCES / "firmware.ld", *files, "-lgcc", "-o", elf]
    subprocess.run(["arm-none-eabi-gcc", *flags, *rest], check=True)
    subprocess.run(["arm-none-eabi-objcopy", "-Oihex", elf, elf.with_suffix(".hex")], check=True)
    return elf


def shared_setup(folder, letter, *, shares=2, reply=4):
    """Write the set-up of a command that takes and gives two shares of four bytes."""
    path = folder / f"{letter}.toml"
    path.write_text(
        f'[fields]\nx = {{ bytes = {8 // shares}, role = "secret", shares = {shares} }}\n'
        f'y = {{ bytes = {reply}, role = "output", shares = 2 }}\n'
        f'[[command]]\nletter = "{letter}"\nsend = ["x"]\nreply = ["y"]\n'
    )
    return path
