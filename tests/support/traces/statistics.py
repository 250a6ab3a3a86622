"""Slow, plain statistics to hold the fast ones against."""

import numpy as np
from scipy import stats

from sharesmith._tvla.assessment import Assessor


def preprocessed(traces, order):
    values = np.asarray(traces, dtype=np.float64)
    if order == 1:
        return values
    centred = values - values.mean(axis=0)
    return centred**2 if order == 2 else (centred / values.std(axis=0)) ** order


def scipy_t(traces, labels, order):
    """SciPy's Welch t at orders 1 to `order`."""
    classes = [traces[np.asarray(labels) == label] for label in (0, 1)]
    return np.array(
        [
            stats.ttest_ind(*(preprocessed(c, d) for c in classes), equal_var=False).statistic
            for d in range(1, order + 1)
        ]
    )


def noise(rng, traces, samples):
    """Normal noise, and labels by a fair coin."""
    return rng.normal(size=(traces, samples)), rng.integers(2, size=traces)


def assess(traces, labels, order=1, **options):
    assessor = Assessor(order, **options)
    assessor.update(traces, labels)
    return assessor.result()
