"""Runs requests through a design's C, with random masks: on this machine, or in Unicorn."""

from __future__ import annotations

import random
import struct
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from string import Template
from typing import Protocol

from sharesmith._base.cache import digest
from sharesmith._base.errors import ToolError
from sharesmith._base.tools import run_tool
from sharesmith._masked_c import build
from sharesmith._masked_c.execute import emulator
from sharesmith._masked_c.execute.jobs import KEY_ENTRIES, EntryPoint, Job, WrongCode
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.interrupts import holds_interrupts
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request, Response
from sharesmith._share_gen.design import MANIFEST, damaged

_DRIVER = Path(__file__).parents[1] / "data" / "cipher_driver.c"
_TIMEOUT_SECONDS = 1800
_CALL_TIMEOUT_SECONDS = 120
_SHORTEST_SECONDS = 0.1  # a timer that ends before the emulator starts would not stop it
_RETURN = 0x2000_0000
_STACK_BYTES = 1 << 18
_PAGE = 0x1000

Answer = tuple[int, bytes]
"""What a call returned, and its memory afterwards."""


class Runner(Protocol):
    identity: str | None
    """Changes with the code, where that is all that its answers depend on."""

    def answers(self, jobs: Sequence[Job], seconds: Callable[[], float]) -> Iterator[Answer]:
        """`seconds` gives the time for the next call, or for all, where they are run at once.

        Raises `WrongCode` in place of the answer of a job that crashes.
        """


def nist_sources(design: CipherDesign) -> list[Path]:
    """Return the files of the NIST wrapper, if the design lists one."""
    names = design.manifest.get("c_nist", [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise damaged(design.directory / MANIFEST, "'c_nist' must be a list of file names")
    paths = [design.directory / name for name in names]
    for path in paths:
        if not path.is_file():
            raise damaged(design.directory / MANIFEST, f"it lists {path}, which is missing")
    return paths


def has_windowed(design: CipherDesign) -> bool:
    """A user's own code may have the plain operations alone."""
    return b"_windowed" in design.c_header.read_bytes()


def key_entries(design: CipherDesign) -> list[EntryPoint]:
    """Return the functions on a key that the header has."""
    header = design.c_header.read_bytes()
    return [each for each in KEY_ENTRIES if f"{design.top}_{each.name.lower()}".encode() in header]


def refuses_misuse(design: CipherDesign) -> bool:
    """Code whose header names no errors leaves the arguments to its caller."""
    return b"_BAD_ARGUMENT" in design.c_header.read_bytes()


class HostRunner:
    """The portable C, built with `cc` in a folder that outlives the runner."""

    identity: str | None = None

    def __init__(
        self, design: CipherDesign, folder: Path, flags: Sequence[str], nist: bool = False
    ) -> None:
        self._design, self._program = design, folder / "driver"
        sources = [*_driver(design, folder, nist), *build.without_headers(design.c)]
        options = ["-std=c99", build.PORTABLE, *flags]
        run_tool("cc", [*options, *sources, "-o", self._program], timeout=_TIMEOUT_SECONDS)

    def answers(self, jobs: Sequence[Job], seconds: Callable[[], float]) -> Iterator[Answer]:
        lines = (
            " ".join([*(f"{word:x}" for word in (len(job.memory), *job.words)), job.memory.hex()])
            for job in jobs
        )
        done = run_tool(
            str(self._program), [], stdin="\n".join(lines), timeout=seconds(), check=False
        )
        whole_lines = done.stdout.split("\n")[:-1]
        for result, memory in map(str.split, whole_lines):
            yield int(result), bytes.fromhex(memory)
        if done.returncode or len(whole_lines) != len(jobs):
            raise WrongCode(self._design, f"crashed on this machine, with status {done.returncode}")


class CortexRunner:
    """The Cortex-M code, in an emulator."""

    def __init__(
        self, design: CipherDesign, folder: Path, core: str, level: str, nist: bool = False
    ) -> None:
        self._design, self._core, elf = design, core, folder / "driver.elf"
        sources = [*_driver(design, folder, nist), *build.cortex_m_sources(design)]
        flags = build.source_flags(design)
        build.compile_function(sources, "drive", elf, core=core, level=level, flags=flags)
        self._image = Image(elf)
        parts = ((f"{s.address:x}", s.data) for s in self._image.sections)
        self.identity: str | None = digest([core, *(item for part in parts for item in part)])

    def answers(self, jobs: Sequence[Job], seconds: Callable[[], float]) -> Iterator[Answer]:
        machine = emulator.load_machine(self._image, self._core)
        stack = _RETURN + _STACK_BYTES
        longest = max((len(job.memory) for job in jobs), default=0)
        machine.mem_map(_RETURN, _STACK_BYTES + (longest // _PAGE + 2) * _PAGE)
        for job in jobs:
            machine.mem_write(stack, struct.pack(f"<{len(job.words)}I", *job.words))
            machine.mem_write(stack + _PAGE, bytes(job.memory))
            emulator.set_registers(machine, R0=stack, R1=stack + _PAGE, SP=stack, LR=_RETURN | 1)
            # Unicorn's own timeout polls, which takes a second core.
            allowed = max(seconds(), _SHORTEST_SECONDS)
            timer = threading.Timer(allowed, machine.emu_stop)
            timer.start()
            try:
                machine.emu_start(self._image.entry("drive") | 1, _RETURN)
            except emulator.unicorn_module().UcError as error:
                stopped = emulator.register(machine, "PC")
                harm = f"stopped at {stopped:#x} in the emulator: {error}"
                raise WrongCode(self._design, harm) from None
            finally:
                timer.cancel()
            if emulator.register(machine, "PC") != _RETURN:
                raise ToolError(
                    f"The Cortex-M code of {self._design.directory} did not return within "
                    f"{allowed:g} s in the emulator. Correct it, or run 'sharesmith gen' again."
                )
            (result,) = struct.unpack("<i", struct.pack("<I", emulator.register(machine, "R0")))
            yield result, bytes(machine.mem_read(stack + _PAGE, len(job.memory)))


def run_on_host(
    design: CipherDesign, requests: Sequence[Request], seed: int, flags: Sequence[str] = ("-O1",)
) -> list[Response]:
    """Build the portable C with `cc`, and run it."""
    with tempfile.TemporaryDirectory() as folder:
        runner = HostRunner(design, Path(folder), flags)
        return _responses(design, runner, requests, seed, _TIMEOUT_SECONDS)


def run_on_cortex(
    design: CipherDesign,
    requests: Sequence[Request],
    seed: int,
    core: str = "m4",
    level: str = "-O2",
) -> list[Response]:
    """Build the Cortex-M code, and run it in an emulator."""
    with tempfile.TemporaryDirectory() as folder:
        runner = CortexRunner(design, Path(folder), core, level)
    return _responses(design, runner, requests, seed, _CALL_TIMEOUT_SECONDS)


def _responses(
    design: CipherDesign, runner: Runner, requests: Sequence[Request], seed: int, seconds: float
) -> list[Response]:
    rng = random.Random(seed)
    jobs = [Job(design, request, rng) for request in requests]
    answers = zip(jobs, runner.answers(jobs, lambda: seconds), strict=True)
    return [job.response(*answer) for job, answer in answers]


def _driver(design: CipherDesign, folder: Path, nist: bool) -> list[Path]:
    """Write the driver, and return it with the other sources that it needs."""
    cipher, functions = design.cipher, [f"{design.top}_{name}" for name in design.operations]
    wrapper = build.without_headers(nist_sources(design)) if nist else ()
    (folder / "design.h").write_bytes(design.c_header.read_bytes())
    on_key = key_entries(design)
    fields = {
        "top": design.top,
        "shares": design.shares,
        "window_bytes": max(cipher.block_bytes, cipher.output_bytes),
        "whole": ", ".join(functions),
        "windowed": ", ".join(f"{function}_windowed" for function in functions),
        "has_windowed": int(has_windowed(design)),
        "has_key": int(cipher.key_bytes > 0),
        "has_nist": int(bool(wrapper)),
        "has_try_random": int(holds_interrupts(design) or EntryPoint.TRY_SHARE_KEY in on_key),
        **{f"has_{entry.name.lower()}": int(entry in on_key) for entry in KEY_ENTRIES},
    }
    (folder / "driver.c").write_text(Template(_DRIVER.read_text()).substitute(fields))
    return [folder / "driver.c", *wrapper]
