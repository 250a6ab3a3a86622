"""Runs requests through a design's C, with random masks: on this machine, or in Unicorn."""

from __future__ import annotations

import random
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path
from string import Template

from sharesmith._base.errors import InputError
from sharesmith._base.tools import run_tool
from sharesmith._masked_c.build import compile_function, cortex_m_sources
from sharesmith._masked_c.cipher.jobs import Job
from sharesmith._masked_c.elf import Image
from sharesmith._masked_c.emulate import load_machine, unicorn_module
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request, Response

_DRIVER = Path(__file__).parent / "data" / "driver.c"
_TIMEOUT_SECONDS = 1800
_CALL_TIMEOUT_SECONDS = 120
_RETURN = 0x2000_0000
_STACK_BYTES = 1 << 18
_PAGE = 0x1000


def run_on_host(
    design: CipherDesign, requests: Sequence[Request], seed: int, flags: Sequence[str] = ("-O1",)
) -> list[Response]:
    """Build the portable C with `cc`, and run it."""
    jobs = _jobs(design, requests, seed)
    lines = (
        " ".join([*(f"{word:x}" for word in (len(job.memory), *job.words)), job.memory.hex()])
        for job in jobs
    )
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "driver"
        sources = [_driver(design, Path(folder)), *(p for p in design.c if p.suffix != ".h")]
        run_tool("cc", ["-std=c99", *flags, *sources, "-o", program], timeout=_TIMEOUT_SECONDS)
        done = run_tool(str(program), [], stdin="\n".join(lines), timeout=_TIMEOUT_SECONDS)
    answers = (line.split() for line in done.stdout.splitlines())
    return [
        job.response(int(result), bytes.fromhex(memory))
        for job, (result, memory) in zip(jobs, answers, strict=True)
    ]


def run_on_cortex(
    design: CipherDesign,
    requests: Sequence[Request],
    seed: int,
    core: str = "m4",
    level: str = "-O2",
) -> list[Response]:
    """Build the Cortex-M code, and run it in an emulator."""
    jobs = _jobs(design, requests, seed)
    with tempfile.TemporaryDirectory() as folder:
        elf = Path(folder) / "driver.elf"
        sources = [_driver(design, Path(folder)), *cortex_m_sources(design)]
        compile_function(sources, "drive", elf, core=core, level=level)
        image = Image(elf)
    unicorn, machine = unicorn_module(), load_machine(image, core)
    stack = _RETURN + _STACK_BYTES
    longest = max((len(job.memory) for job in jobs), default=0)
    machine.mem_map(_RETURN, _STACK_BYTES + (longest // _PAGE + 2) * _PAGE)
    responses = []
    for job in jobs:
        machine.mem_write(stack, struct.pack(f"<{len(job.words)}I", *job.words))
        machine.mem_write(stack + _PAGE, bytes(job.memory))
        registers = {"R0": stack, "R1": stack + _PAGE, "SP": stack, "LR": _RETURN | 1}
        for name, value in registers.items():
            machine.reg_write(getattr(unicorn.arm_const, f"UC_ARM_REG_{name}"), value)
        fault = f"it does not return within {_CALL_TIMEOUT_SECONDS} s"
        try:
            machine.emu_start(image.entry("drive") | 1, _RETURN, _CALL_TIMEOUT_SECONDS * 10**6)
        except unicorn.UcError as error:
            fault = str(error)
        if (stopped := machine.reg_read(unicorn.arm_const.UC_ARM_REG_PC)) != _RETURN:
            raise InputError(
                f"The Cortex-M code of {design.directory} stopped at {stopped:#x} in the emulator: "
                f"{fault}. Correct it, or run 'sharesmith gen' again."
            )
        memory = bytes(machine.mem_read(stack + _PAGE, len(job.memory)))
        responses.append(job.response(machine.reg_read(unicorn.arm_const.UC_ARM_REG_R0), memory))
    return responses


def _jobs(design: CipherDesign, requests: Sequence[Request], seed: int) -> list[Job]:
    rng = random.Random(seed)
    return [Job(design, request, rng) for request in requests]


def _driver(design: CipherDesign, folder: Path) -> Path:
    (folder / "design.h").write_bytes(design.c_header.read_bytes())
    operations = ", ".join(f"{design.top}_{name}" for name in design.operations)
    fields = {"top": design.top, "shares": design.shares, "operations": operations}
    (folder / "driver.c").write_text(Template(_DRIVER.read_text()).substitute(fields))
    return folder / "driver.c"
