"""Keeps `make test` short: it takes a sample of slow cases, and `make evidence` the others."""

import pytest


def sampled(cases, *quick):
    """Mark every case but the `quick` ones as `long`. A tuple is a case of several parameters."""
    cases = list(cases)
    assert all(case in cases for case in quick)
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else [case]),
            marks=() if case in quick else pytest.mark.long,
        )
        for case in cases
    ]
