"""The instructions that hold interrupts off, against Unicorn."""

import numpy as np
import pytest

from sharesmith._masked_c.execute.emulator import Emulator
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.errors import LiftError
from sharesmith._masked_c.lift.lift import lift
from sharesmith._masked_c.setup.sbox import Signature
from support.code.cortex import compile_assembly, evaluate

CALL = Signature("f", 1, 1, 6).call
CHANGES = [
    ("cpsid i; dsb; isb; dmb", "primask"),
    ("cpsie i", "primask"),
    ("movs r3, #3; msr primask, r3", "primask"),
    ("movs r3, #2; msr primask, r3", "primask"),
    ("nop", "control"),
    ("nop", "ipsr"),
]


@pytest.mark.parametrize("core", ["m0", "m4"])
def test_special_registers_agree_with_unicorn(tmp_path, core):
    lines = [
        f"{change}; mrs r3, {register}; str r3, [r0, #{4 * word}]"
        for word, (change, register) in enumerate(CHANGES)
    ]
    image = Image(compile_assembly([*lines, "bx lr"], tmp_path))
    run = lift(image, CALL)
    values = evaluate(run.trace.words, [0])
    real = Emulator(image, CALL, core).run(np.zeros(1, np.uint32), np.zeros(0, np.uint32))
    assert (
        [values[word] for word in run.outputs["y"][0]]
        == real["y"][0].tolist()
        == [1, 0, 1, 0, 0, 0]
    )


@pytest.mark.parametrize(
    "line", ["msr control, r0", "msr basepri, r0", "mrs r0, msp", "cpsid f", "cpsie if"]
)
def test_other_special_registers_are_refused(tmp_path, line):
    with pytest.raises(LiftError, match="does not know this instruction"):
        lift(Image(compile_assembly([line, "bx lr"], tmp_path)), CALL)


def test_a_share_may_not_decide_whether_interrupts_are_on(tmp_path):
    image = Image(compile_assembly(["ldr r3, [r1]", "msr primask, r3", "bx lr"], tmp_path))
    with pytest.raises(LiftError, match="the branch depends on a share"):
        lift(image, CALL)
