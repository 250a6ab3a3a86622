import ctypes

import numpy as np
import pytest

from sharesmith._base.tools import run_tool
from sharesmith._masked_c.emit.guarded_layer import emit_guarded_layer
from sharesmith._share_gen.sbox.catalogue import lookup
from sharesmith._share_gen.threshold.guards import guard_reach
from support.code.chip import RAM, Chip, link
from support.code.cortex import c_design
from support.guarded_layers import CASES, guarded, run_layer
from support.sharings import packed

FLAGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"]


def lanes(words, count=32):
    """Unpack words to bits, with the lane first."""
    return np.array([words >> lane & 1 for lane in range(count)], int).reshape(count, *words.shape)


def built_layer(case, folder):
    candidate, sbox = guarded(*case), lookup(case[0])
    shares, reach = candidate.circuit.shares, guard_reach(candidate)
    c_design(candidate.circuit, sbox, folder)
    (folder / "box_layer.h").write_text(emit_guarded_layer(candidate, sbox, "box"))
    (folder / "call.c").write_text(
        '#include "box_layer.h"\n'
        f"void call(void *y, const uint32_t x[{shares}][{sbox.bits_in}], void *guard)\n"
        f"{{ (void)guard; box_layer(y, x{', guard' if reach else ''}); }}\n"
    )
    return candidate, sbox


def on_host(folder):
    run_tool("cc", [*FLAGS, "-shared", "-fPIC", "box.c", "call.c", "-o", "layer.so"], cwd=folder)
    function = ctypes.CDLL(str(folder / "layer.so")).call
    return lambda *arrays: function(*(array.ctypes for array in arrays))


def on_chip(folder, flags):
    chip = Chip(link(folder, ["call.c", "box.c"], *flags.split(), *FLAGS))

    def call(y, x, guard):
        arrays = {RAM: x, RAM + 0x100 * (y is not x): y, RAM + 0x200: guard}
        for address, array in arrays.items():
            chip.machine.mem_write(address, array.tobytes())
        chip.call("call", RAM + 0x100 * (y is not x), RAM, RAM + 0x200)
        for address, array in arrays.items():
            array.flat = np.frombuffer(chip.machine.mem_read(address, array.nbytes), np.uint32)

    return call


def test_on_a_cortex_m_shares_move_only_with_interrupts_off_and_leave_no_trace(tmp_path, rng):
    built_layer(CASES[0], tmp_path)
    chip = Chip(link(tmp_path, ["call.c", "box.c"], "-mcpu=cortex-m4", "-O0"))
    chip.machine.mem_write(RAM, rng.bytes(0x300))
    masked = []
    chip.on_read(range(RAM, RAM + 0x300), lambda: masked.append(chip.register("PRIMASK")))
    stretches = chip.stretches("call", RAM, RAM, RAM + 0x200)
    assert set(masked) == {1}
    assert f"interrupts off, for {stretches[0]}\n" in (tmp_path / "box_layer.h").read_text()

    def residue(seed):
        chip.machine.mem_write(RAM, np.random.default_rng(seed).bytes(0x300))
        chip.call("call", RAM, RAM, RAM + 0x200)
        return chip.free_stack(), [chip.register(f"R{k}") for k in range(13)]

    assert residue(1) == residue(2)


@pytest.mark.parametrize(
    ("case", "place"),
    [
        *((case, "host") for case in CASES),
        (CASES[0], "-mcpu=cortex-m0 -O0"),
        (CASES[1], "-mcpu=cortex-m4 -O2"),
        (CASES[3], "-mcpu=cortex-m0 -Os -DSHARESMITH_LOCK"),
    ],
    ids=str,
)
def test_c_gives_the_shares_and_guards_of_the_proved_layer(tmp_path, rng, case, place):
    candidate, sbox = built_layer(case, tmp_path)
    shares, reach = candidate.circuit.shares, guard_reach(candidate)
    call = on_host(tmp_path) if place == "host" else on_chip(tmp_path, place)

    # The unused high bits of the seed must not matter.
    guard = rng.integers(1 << 32, size=len(candidate.guards), dtype=np.uint32)
    state = lanes(guard, reach)
    for in_place in (False, sbox.bits_in == sbox.bits_out, False):
        x = rng.integers(1 << 32, size=(shares, sbox.bits_in), dtype=np.uint32)
        expected, state = run_layer(candidate, lanes(x), state, 1)
        secrets = packed(lanes(np.bitwise_xor.reduce(x)).T)
        y = x if in_place else np.zeros((shares, sbox.bits_out), np.uint32)
        call(y, x, guard)
        assert np.array_equal(lanes(y), expected)
        assert lanes(guard, reach).tolist() == np.array(state).tolist()
        assert np.array_equal(
            packed(lanes(np.bitwise_xor.reduce(y)).T), np.array(sbox.table)[secrets]
        )
