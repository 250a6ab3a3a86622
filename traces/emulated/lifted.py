"""A firmware's design as a word program, with the places of its inputs and outputs in memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.firmware.build import CipherFirmware, Firmware, SboxFirmware
from sharesmith._masked_c.firmware.timing import operation_cycles, step_cycles
from sharesmith._traces.simulators.wordsim import WordSimulator


@dataclass(frozen=True)
class LiftedCall:
    """`inputs` and `outputs` give, for each word of the program, its index in the firmware's array.

    `cycles` has the duration of each step.
    """

    function: str
    program: Any
    inputs: NDArray[np.int64]
    outputs: NDArray[np.int64]
    cycles: NDArray[np.int64]
    rejects_tag: bool = False


def lifted_call(firmware: Firmware) -> LiftedCall | None:
    if isinstance(firmware, CipherFirmware):
        return _operation(firmware)
    if not isinstance(firmware, SboxFirmware) or (program := firmware.program) is None:
        return None
    return LiftedCall(
        firmware.signature.function,
        WordSimulator(program).compiled,
        np.arange(program.input_count),
        np.arange(len(program.outputs)),
        step_cycles(program, firmware.board.chip.core),
    )


def _operation(firmware: CipherFirmware) -> LiftedCall:
    run, call = firmware.run, firmware.call
    inputs = np.zeros(run.input_count, np.int64)
    areas = {"key": "key", "in": "in", "nonce": "nonce", "expected_tag": "tag", "random": "pool"}
    for name, area in areas.items():
        inputs[[column for span in run.shares_of(name) for column in span]] = call.inputs[area]
    words, outputs = list[int](), list[int]()
    for share in range(call.operation.shares):
        starts = {"out": 0} if run.reveals else {"out": 0, "tag": call.words("out")}
        for name, start in starts.items():
            own = run.outputs[f"{name}{share}"]
            words += own
            outputs += [share * call.output_words + start + k for k in range(len(own))]
    return LiftedCall(
        call.operation.function,
        run.simulation(range(run.steps), words),
        inputs,
        np.array(outputs),
        operation_cycles(run, firmware.board.chip.core),
        rejects_tag=bool(run.reveals),
    )
