"""A run must show a faint leak, and must not make one up."""

import numpy as np
import pytest

from sharesmith._verify.sequential.induction.simulation import RUNS, PathSimulation, _Batch


def runs_with(bias):
    """One cell, which is 1 with chance 1/2 + bias for odd secrets and 1/2 - bias for even ones."""
    runs, generator = PathSimulation.__new__(PathSimulation), np.random.default_rng(1)

    def batch(choice):
        bits = generator.random(RUNS) < 0.5 + (bias if choice % 2 else -bias)
        cells = np.packbits(bits).view(np.uint64)[None]
        return _Batch(cells, cells, {"in": choice % 2})

    runs._batch = batch
    return runs


@pytest.mark.parametrize("bias", [1 / 2, 1 / 16, 1 / 256])
def test_a_bias_is_shown_with_the_two_secrets(bias):
    found = runs_with(bias).distinguish([], [0])
    assert found.secrets == ({"in": 0}, {"in": 1})
    assert (found.ones[1] - found.ones[0]) / found.runs == pytest.approx(2 * bias, rel=0.5)


def test_no_bias_is_never_shown():
    assert runs_with(0).distinguish([], [0]) is None
