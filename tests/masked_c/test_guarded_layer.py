import ctypes

import numpy as np
import pytest

from sharesmith._base.tools import run_tool
from sharesmith._masked_c.emit import emit_c
from sharesmith._masked_c.guarded_layer import emit_guarded_layer
from sharesmith._share_gen.catalogue import lookup
from sharesmith._share_gen.guards import guard_reach
from support.guarded_layers import CASES, guarded, run_layer
from support.sharings import packed

FLAGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-shared", "-fPIC"]


def lanes(words, count=32):
    """Unpack words to bits, with the lane first."""
    return np.array([words >> lane & 1 for lane in range(count)], int).reshape(count, *words.shape)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_c_gives_the_shares_and_guards_of_the_proved_layer(tmp_path, rng, case):
    candidate, sbox = guarded(*case), lookup(case[0])
    shares, reach = candidate.circuit.shares, guard_reach(candidate)
    sources = emit_c(candidate.circuit, sbox, "box")
    (tmp_path / "box.h").write_text(sources.header)
    (tmp_path / "box.c").write_text(sources.portable)
    (tmp_path / "box_layer.h").write_text(emit_guarded_layer(candidate, sbox, "box"))
    (tmp_path / "call.c").write_text(
        '#include "box_layer.h"\n'
        f"void call(void *y, const uint32_t x[{shares}][{sbox.bits_in}], void *guard)\n"
        f"{{ (void)guard; box_layer(y, x{', guard' if reach else ''}); }}\n"
    )
    run_tool("cc", [*FLAGS, "box.c", "call.c", "-o", "layer.so"], cwd=tmp_path)
    call = ctypes.CDLL(str(tmp_path / "layer.so")).call

    # The unused high bits of the seed must not matter.
    guard = rng.integers(1 << 32, size=len(candidate.guards), dtype=np.uint32)
    state = lanes(guard, reach)
    for in_place in (False, sbox.bits_in == sbox.bits_out, False):
        x = rng.integers(1 << 32, size=(shares, sbox.bits_in), dtype=np.uint32)
        expected, state = run_layer(candidate, lanes(x), state, 1)
        secrets = packed(lanes(np.bitwise_xor.reduce(x)).T)
        y = x if in_place else np.zeros((shares, sbox.bits_out), np.uint32)
        call(y.ctypes, x.ctypes, guard.ctypes)
        assert np.array_equal(lanes(y), expected)
        assert lanes(guard, reach).tolist() == np.array(state).tolist()
        assert np.array_equal(
            packed(lanes(np.bitwise_xor.reduce(y)).T), np.array(sbox.table)[secrets]
        )
