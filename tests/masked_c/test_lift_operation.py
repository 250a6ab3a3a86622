import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
import unicorn

from sharesmith._base.errors import InputError
from sharesmith._masked_c.execute.emulator import Emulator, register
from sharesmith._masked_c.execute.measure import measure_call
from sharesmith._masked_c.lift.errors import LiftError, PublicInputNeeded
from sharesmith._masked_c.lift.lift import lift
from sharesmith._masked_c.lift.values import WordMachine
from sharesmith._masked_c.setup.cipher import Operation
from support.code.cortex import evaluate, toggles
from support.code.toy_code import TOY, toy_image


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return toy_image(tmp_path_factory.mktemp("toy"))


def toy_call(name, ad=0, message=0, **changes):
    return replace(Operation.of(TOY, "toy", name, 3, ad, message), **changes).call


@pytest.mark.parametrize(
    ("name", "in_place", "offset"), [("encrypt", True, 3), ("decrypt", False, 0)]
)
def test_an_operation_is_followed_as_unicorn_runs_it(image, rng, name, in_place, offset):
    call = toy_call(name, 5, 7, in_place=in_place, offset=offset)
    run = lift(image, call, revealed=0)
    inputs = rng.integers(1 << 32, size=run.input_count, dtype=np.uint32)
    emulator, path = Emulator(image, call, draw=io.BytesIO(inputs[run.drawn].tobytes()).read), []
    emulator.machine.hook_add(
        unicorn.UC_HOOK_CODE, lambda _, address, *__: path.append(address), end=run.frame.start
    )
    outputs = emulator.run(*(inputs[own[0].start : own[-1].stop] for own in run.columns.values()))
    # Unicorn does not call the hook for an instruction that an IT block skips.
    conditional = set(run.trace.addresses[run.trace.steps[:, 1] != 0].tolist())
    ours = [address for address in run.trace.addresses.tolist() if address not in conditional]
    assert ours == [address for address in path if address not in conditional]
    values = evaluate(run.trace.words, inputs)
    assert values[run.status] == register(emulator.machine, "R0")
    for output, shares in run.outputs.items():
        assert [[values[word] for word in own] for own in shares] == outputs[output].tolist()


def test_a_window_and_an_excerpt_are_parts_of_the_whole(image, rng):
    whole = pickle.loads(pickle.dumps(lift(image, toy_call("encrypt", 0, 4))))
    assert (len(whole.primitive_calls), len(whole.marks)) == (4, 16)

    window = whole.primitive_calls[1]
    inputs = rng.integers(1 << 32, size=(1, whole.input_count), dtype=np.uint32)
    part, steps = whole.trace.excerpt(window), range(len(window))
    assert len(part.words) < len(whole.trace.words) and part.describe(3) == whole.describe(
        window[3]
    )
    alone = WordMachine(part.words, part.transitions, steps, (), whole.input_count)
    for machine in (WordMachine.of(whole, window), alone):
        samples, _ = machine.run(inputs)
        assert samples[0].tolist() == toggles(whole, inputs[0])[window.start : window.stop]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("copy(s.b, op->in[1] + 3, 4);", "byte 6 of in1, which has 4"),
        ("copy(s.b, op->key + 3, 4);", "word 3 of key, which has 3"),
        ("copy(s.b, (void *)0x50000000, 4);", "Take all randomness from the callback"),
    ],
)
def test_an_overrun_names_its_buffer(tmp_path, line, message):
    with pytest.raises(LiftError, match=message):
        lift(toy_image(tmp_path, ("copy(s.b, op->nonce, 4);", line)), toy_call("encrypt", 0, 4))


def test_a_primitive_call_is_counted_with_and_without_its_schedule(image):
    call = toy_call("encrypt")
    run, cost = lift(image, call), measure_call(image, call)
    assert (cost.instructions, cost.random_words) == (run.steps, 2 * 4)
    assert cost.primitive == len(run.primitive_calls[0])
    assert cost.primitive - cost.primitive_without_schedule == 4 * len(run.schedule_calls[0]) > 0


def test_a_public_input_that_steers_the_code_needs_a_value(tmp_path):
    load = "copy(s.b, op->nonce, 4);"
    image = toy_image(tmp_path, (load, f"if (op->nonce[2] & 1) zero(s.t, 12); {load}"))
    call = toy_call("encrypt")
    with pytest.raises(PublicInputNeeded, match="Here that is: nonce"):
        lift(image, call)
    short, long = (
        lift(image, replace(call, fixed={"nonce": bytes([0, 0, bit, 0])})).steps for bit in (0, 1)
    )
    assert short < long
    with pytest.raises(InputError, match="'key' is no public input"):
        lift(image, replace(call, fixed={"key": bytes(4)}))
