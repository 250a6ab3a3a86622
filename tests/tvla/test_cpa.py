import sys

import numpy as np
import pytest

from sharesmith._base.errors import InputError, ToolError
from sharesmith._tvla.cpa import attack, scared_available

GIFT = [1, 10, 4, 12, 6, 15, 3, 9, 2, 13, 11, 7, 5, 0, 8, 14]
WEIGHT = np.array([value.bit_count() for value in range(256)])
needs_scared = pytest.mark.skipif(not scared_available(), reason="needs the extra [scared]")


def leak(rng, table, key, *, masked=False, count=4000, noise=1.0):
    plaintexts = rng.integers(len(table), size=count)
    mask = rng.integers(len(table), size=count) * masked
    traces = 900 + noise * rng.normal(size=(count, 30))
    traces[:, 3] = 5
    traces[:, 10] += WEIGHT[np.array(table)[plaintexts ^ key] ^ mask]
    traces[:, 20] += WEIGHT[mask]
    return traces.astype(np.float32), plaintexts


@needs_scared
@pytest.mark.parametrize("noise", [0, 2])
def test_every_key_is_recovered_unmasked_and_none_masked(rng, noise):
    for key in range(16):
        plain = attack(*leak(rng, GIFT, key, noise=noise), GIFT, key)
        masked = attack(*leak(rng, GIFT, key, noise=noise, masked=True), GIFT, key)
        assert (plain.recovered, plain.best_guess, plain.rank, plain.traces) == (True, key, 1, 2000)
        assert not masked.recovered and max(masked.correlations) < masked.threshold


@needs_scared
def test_a_byte_key_is_recovered_whatever_the_polarity(rng):
    table = rng.permutation(256).tolist()
    traces, plaintexts = leak(rng, table, 0xA7)
    assert attack(-traces, plaintexts, table, 0xA7).recovered


@needs_scared
def test_first_place_by_luck_is_no_recovery(rng):
    results = [attack(*leak(rng, GIFT, 3, masked=True, count=400), GIFT, 3) for _ in range(100)]
    assert any(result.rank == 1 for result in results)
    assert not any(result.recovered for result in results)


@needs_scared
def test_guesses_that_the_table_cannot_tell_apart_count_as_the_key(rng):
    table = GIFT[:8] * 2
    results = [attack(*leak(rng, table, 2), table, 2) for _ in range(12)]
    assert all(result.recovered for result in results)
    assert {result.best_guess for result in results} <= {2, 10}


@needs_scared
def test_flat_traces_recover_nothing(rng):
    result = attack(np.ones((400, 5)), rng.integers(16, size=400), GIFT, 0)
    assert not result.recovered and result.rank == 16


@needs_scared
@pytest.mark.parametrize(
    ("plaintexts", "message"),
    [
        ([1] * 200, "same plaintext"),
        (range(200), "from 0 to 15"),
        ([1, 2], "one plaintext a trace"),
    ],
)
def test_bad_plaintexts_are_refused(plaintexts, message):
    with pytest.raises(InputError, match=message):
        attack(np.ones((200, 5)), np.array(plaintexts), GIFT, 0)


def test_without_the_extra_it_says_how_to_get_it(rng, monkeypatch):
    monkeypatch.setitem(sys.modules, "scared", None)
    assert not scared_available()
    with pytest.raises(ToolError, match=r"pip install '\.\[scared\]'"):
        attack(*leak(rng, GIFT, 0), GIFT, 0)
