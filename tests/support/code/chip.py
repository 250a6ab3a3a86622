"""A user's own build for a Cortex-M, and calls of its functions in Unicorn."""

from itertools import groupby
from pathlib import Path

import unicorn
from unicorn import arm_const

from sharesmith._base.tools import run_tool
from sharesmith._masked_c.execute.emulator import load_machine
from sharesmith._masked_c.lift.elf import Image

RAM, RAM_BYTES = 0x2000_0000, 0x4000
STACK, RETURN = RAM + RAM_BYTES, 0x3000_0000
_RUNTIME = Path(__file__).with_name("chip_runtime.c")


def link(folder, inputs, *flags):
    """Link files of `folder`. The runtime stands in for the C library, and is not instrumented."""
    runtime = folder / "runtime.o"
    if not runtime.exists():
        plain = ["-mcpu=cortex-m0", "-mthumb", "-ffreestanding", "-O1", "-w"]
        run_tool("arm-none-eabi-gcc", [*plain, "-c", _RUNTIME, "-o", runtime])
    options = ["-mthumb", "-ffreestanding", "-nostdlib", "-Wl,--entry=0", "-I.", *flags]
    run_tool("arm-none-eabi-gcc", [*options, *inputs, runtime, "-lgcc", "-o", "a.elf"], cwd=folder)
    return Image(folder / "a.elf")


class Chip:
    def __init__(self, image):
        self.image, self.machine = image, load_machine(image, "m33")
        self.machine.mem_map(RAM, RAM_BYTES)
        self.machine.mem_map(RETURN, 0x1000)

    def register(self, name):
        return self.machine.reg_read(getattr(arm_const, f"UC_ARM_REG_{name}"))

    def set(self, **values):
        for name, value in values.items():
            self.machine.reg_write(getattr(arm_const, f"UC_ARM_REG_{name}"), value)

    def call(self, function, *arguments, stack=STACK):
        self.set(SP=stack, LR=RETURN | 1, **{f"R{k}": value for k, value in enumerate(arguments)})
        return self.resume(self.image.entry(function))

    def resume(self, address):
        """Run until the function returns, and give its result as a C int."""
        self.machine.emu_start(address | 1, RETURN)
        return (self.register("R0") ^ 1 << 31) - (1 << 31)

    def on_step(self, action):
        """Call `action` with the address of each instruction, before it runs."""
        hook = self.machine.hook_add(unicorn.UC_HOOK_CODE, lambda _, address, *__: action(address))
        self.machine.ctl_flush_tb()
        return hook

    def on_read(self, span, action):
        kind = unicorn.UC_HOOK_MEM_READ
        self.machine.hook_add(kind, lambda *_: action(), begin=span.start, end=span.stop - 1)

    def stretches(self, function, *arguments):
        """Call a function, and count the instructions of each stretch with PRIMASK set."""
        masks = []
        hook = self.on_step(lambda _: masks.append(self.register("PRIMASK")))
        self.call(function, *arguments)
        self.machine.hook_del(hook)
        return [len(list(run)) for held, run in groupby(masks) if held]

    def free_stack(self):
        return bytes(self.machine.mem_read(STACK - 0x1000, 0x1000))
