import pickle
from dataclasses import replace

import numpy as np
import pytest
import unicorn
from unicorn import arm_const

from sharesmith._base.errors import InputError
from sharesmith._base.simd import chosen_kernel
from sharesmith._masked_c.execute.measure import measure_call
from sharesmith._masked_c.lift.lift_operation import PublicInputNeeded, lift_operation
from sharesmith._masked_c.lift.operation import FRAME_BYTES
from sharesmith._masked_c.lift.program import evaluate
from support.code.toy_code import toy_image, toy_operation


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return toy_image(tmp_path_factory.mktemp("toy"))


def run_in_unicorn(image, run, inputs):
    """Return the address of each instruction outside the callback, and the machine."""
    layout, machine = run.layout, unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    machine.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
    machine.mem_map(0, 0x20000)
    machine.mem_map(layout.start, FRAME_BYTES)
    for section in image.sections:
        machine.mem_write(section.address, section.data)
    machine.mem_write(layout.call, np.array(layout.fields, "<u4").tobytes())
    for name, span in layout.inputs.items():
        machine.mem_write(span.start, inputs[list(run.inputs[name])].tobytes()[: len(span)])
    machine.mem_write(layout.random, b"\x70\x47")  # bx lr
    path, fresh = [], iter(inputs[run.inputs["random"].start :])

    def watch(machine, address, size, _):
        if address != layout.random:
            path.append(address)
            return
        start, count = map(machine.reg_read, (arm_const.UC_ARM_REG_R1, arm_const.UC_ARM_REG_R2))
        machine.mem_write(start, b"".join(next(fresh).tobytes() for _ in range(count)))

    machine.hook_add(unicorn.UC_HOOK_CODE, watch)
    for name, value in {"R0": layout.call, "SP": layout.stack, "LR": layout.caller | 1}.items():
        machine.reg_write(getattr(arm_const, f"UC_ARM_REG_{name}"), value)
    machine.emu_start(image.entry(run.operation.function) | 1, layout.caller)
    return path, machine


@pytest.mark.parametrize(
    ("name", "in_place", "offset"), [("encrypt", True, 3), ("decrypt", False, 0)]
)
def test_an_operation_is_followed_as_unicorn_runs_it(image, rng, name, in_place, offset):
    operation = replace(toy_operation(name, 5, 7), in_place=in_place, offset=offset)
    run = lift_operation(image, operation, revealed=0)
    inputs = rng.integers(1 << 32, size=run.input_count, dtype=np.uint32)
    path, machine = run_in_unicorn(image, run, inputs)
    # Unicorn does not call the hook for an instruction that an IT block skips.
    conditional = set(run.trace.addresses[run.trace.steps[:, 1] != 0].tolist())
    ours = [address for address in run.trace.addresses.tolist() if address not in conditional]
    assert ours == [address for address in path if address not in conditional]
    values = evaluate(run.trace.words.tolist(), inputs.tolist())
    assert values[run.status] == machine.reg_read(arm_const.UC_ARM_REG_R0)
    for output, span in run.layout.outputs.items():
        found = np.array([values[word] for word in run.outputs[output]], "<u4").tobytes()
        assert found[: len(span)] == machine.mem_read(span.start, len(span)), output


def test_a_prefix_and_a_window_are_parts_of_the_whole(image, rng):
    whole = lift_operation(image, toy_operation("encrypt", 0, 4))
    prefix = pickle.loads(pickle.dumps(lift_operation(image, whole.operation, primitive_calls=2)))
    assert (len(whole.primitive_calls), len(whole.marks)) == (4, 16)
    assert prefix.primitive_calls == whole.primitive_calls[:2]
    assert prefix.steps == whole.primitive_calls[1].stop and not prefix.outputs

    window = whole.primitive_calls[1]
    inputs = rng.integers(1 << 32, size=(1, whole.input_count), dtype=np.uint32)
    samples, outputs = np.empty((1, len(window)), np.int16), np.empty((1, 0), np.uint32)
    whole.simulation(window).run(inputs, samples, outputs, 1, None, 0, chosen_kernel())
    values, toggles = evaluate(whole.trace.words.tolist(), inputs[0].tolist()), [0] * whole.steps
    for step, _, old, new in whole.trace.transitions.tolist():
        toggles[step] += (values[old] ^ values[new]).bit_count()
    assert samples[0].tolist() == toggles[window.start : window.stop]


def test_a_primitive_call_is_counted_with_and_without_its_schedule(image):
    operation = toy_operation("encrypt")
    run, cost = lift_operation(image, operation), measure_call(image, operation.call)
    assert (cost.instructions, cost.random_words) == (run.steps, 2 * 4)
    assert cost.primitive == len(run.primitive_calls[0])
    assert cost.primitive - cost.primitive_without_schedule == 4 * len(run.schedule_calls[0]) > 0


def test_a_public_input_that_steers_the_code_needs_a_value(tmp_path):
    load = "copy(s.b, op->nonce, 4);"
    image = toy_image(tmp_path, (load, f"if (op->nonce[2] & 1) zero(s.t, 12); {load}"))
    operation = toy_operation("encrypt")
    with pytest.raises(PublicInputNeeded, match="Here that is: nonce"):
        lift_operation(image, operation)
    short, long = (
        lift_operation(image, replace(operation, fixed={"nonce": bytes([0, 0, bit, 0])})).steps
        for bit in (0, 1)
    )
    assert short < long
    with pytest.raises(InputError, match="'key0' is no public input"):
        lift_operation(image, replace(operation, fixed={"key0": bytes(4)}))
