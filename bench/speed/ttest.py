"""The t-tests against SCALib, scared, SciPy and a plain read of the memory.

50,000 by 5,000 int16 samples; the best of a few runs, each from the array to the t values.
The whole verdict is the public `tvla`, with its checks of the array, its history and its warnings.
"""

# ruff: noqa: E402

from __future__ import annotations

import os

# Thread pools take their size when they are imported.
for _pool in ("OMP", "OPENBLAS", "MKL", "NUMBA", "SCALIB"):
    os.environ[f"{_pool}_NUM_THREADS"] = "1"

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray
from scalib.metrics import MTtest, Ttest
from scipy import stats

from sharesmith import TTest, tvla
from sharesmith._base.simd import kernels
from sharesmith._tvla.bivariate import BivariateTest

TRACES, SAMPLES, WINDOW = 50_000, 5_000, 100
# SciPy holds several float64 copies, so it takes the samples in strips, and only some of them.
SCIPY_STRIP, SCIPY_SAMPLES = 100, 500
# From this length on, the buffers that have a fixed size are full.
LONG_TRACES, LONG_SAMPLES = 24, (1 << 21, 3 << 20)
Array = NDArray[Any]


def best(
    run: Callable[[], Array], repeats: int, clock: Callable[[], float] = time.process_time
) -> tuple[float, Array]:
    times = []
    for _ in range(repeats):
        start = clock()
        result = run()
        times.append(clock() - start)
    return min(times), result


def ours(traces: Array, labels: Array, order: int) -> Array:
    test = TTest(order)
    test.update(traces, labels)
    return np.asarray(test.t[-1])


def whole_verdict(traces: Array, labels: Array, order: int) -> Array:
    return np.asarray(tvla(traces, labels=labels, order=order).t[-1])


def bytes_a_sample(order: int) -> float:
    """Return what one more sample of a long trace adds to the peak memory of the verdict."""
    rng, peaks = np.random.default_rng(0), []
    for samples in LONG_SAMPLES:
        traces = rng.integers(1024, size=(LONG_TRACES, samples), dtype=np.int16)
        tracemalloc.start()
        tvla(traces, labels=rng.permutation(LONG_TRACES) % 2, order=order)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return (peaks[1] - peaks[0]) / (LONG_SAMPLES[1] - LONG_SAMPLES[0])


def scalib(traces: Array, labels: Array, order: int) -> Array:
    test = Ttest(d=order)
    test.fit_u(traces, labels)
    return np.asarray(test.get_ttest()[-1])


def scipy_strips(traces: Array, labels: Array, order: int) -> Array:
    def prepared(values: Array) -> Array:
        if order == 1:
            return values
        centred = values - values.mean(axis=0)
        squares = centred * centred
        return np.asarray(squares if order == 2 else squares * centred / values.std(axis=0) ** 3)

    found = []
    for first in range(0, SCIPY_SAMPLES, SCIPY_STRIP):
        strip = traces[:, first : first + SCIPY_STRIP]
        classes = [prepared(strip[labels == label].astype(np.float64)) for label in (0, 1)]
        found.append(stats.ttest_ind(*classes, equal_var=False).statistic)
    return np.concatenate(found)


def scared_seconds(traces: Array, labels: Array) -> tuple[float, Array]:
    import scared

    sets = [scared.traces.read_ths_from_ram(traces[labels == label]) for label in (0, 1)]

    def run(parts: list[Any]) -> Array:
        analysis = scared.TTestAnalysis(precision="float64")
        analysis.run(scared.TTestContainer(*parts))
        return np.asarray(analysis.result)

    run([part[:10] for part in sets])  # Its first run compiles.
    return best(partial(run, sets), 1)


def ours_bivariate(traces: Array, labels: Array) -> Array:
    test = BivariateTest(range(WINDOW))
    test.update(traces, labels)
    return np.asarray(test.result().t[np.triu_indices(WINDOW, 1)])


def scalib_bivariate(traces: Array, labels: Array) -> Array:
    test = MTtest(d=2, pois=np.array(np.triu_indices(WINDOW, 1), dtype=np.uint32))
    test.fit_u(np.ascontiguousarray(traces[:, :WINDOW]), labels)
    return np.asarray(test.get_ttest())


def row(test: str, tool: str, own: tuple[float, Array], other: tuple[float, Array]) -> None:
    # SCALib and scared divide variances by n, not by n - 1.
    np.testing.assert_allclose(other[1], own[1][: len(other[1])], atol=1e-3)
    print(f"| {test} | {own[0]:.3f} | {tool} | {other[0]:.3f} | {other[0] / own[0]:.2f} |")


def main() -> None:
    rng = np.random.default_rng(0)
    traces = rng.integers(1024, size=(TRACES, SAMPLES), dtype=np.int16)
    labels = rng.integers(2, size=TRACES, dtype=np.uint16)
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])
    peer = f"SCALib {version('scalib')}"
    print(f"{TRACES:,} by {SAMPLES:,} int16 samples, {kernels()[0]}, CPU seconds on one core\n")
    print("| Test | sharesmith | Beside | Its time | Ratio |\n| --- | --- | --- | --- | --- |")
    for order in (1, 2, 3):
        own, name = best(partial(ours, traces, labels, order), 5), f"order {order}"
        other = best(partial(scalib, traces, labels, order), 3)
        row(name, peer, own, other)
        for kernel in dict.fromkeys([kernels()[0], *{"avx2"}.intersection(kernels())]):
            with patch.dict(os.environ, SHARESMITH_SIMD=kernel):
                verdict = best(partial(whole_verdict, traces, labels, order), 5)
            row(f"{name}, whole verdict, {kernel}", f"{peer}, t values alone", verdict, other)
        seconds, t = best(partial(scipy_strips, traces, labels, order), 1)
        row(name, "SciPy, scaled from a tenth", own, (seconds * SAMPLES / SCIPY_SAMPLES, t))
        if order == 1:
            row(name, f"scared {version('scared')}", own, scared_seconds(traces, labels))
            seconds, _ = best(lambda: np.bitwise_or.reduce(traces.view(np.uint64), axis=None), 5)
            row(name, "reading the memory", own, (seconds, own[1]))
    own = best(partial(ours_bivariate, traces, labels), 3)
    other = best(partial(scalib_bivariate, traces, labels), 1)
    row(f"bivariate, {WINDOW} samples", peer, own, other)

    print("\n| Whole verdict on long int16 traces | Peak bytes a sample |\n| --- | --- |")
    for order in (1, 2, 3):
        print(f"| order {order} | {bytes_a_sample(order):.0f} |")

    if len(cores) >= 2:
        print("\n| Test | One core, wall | Two cores | Ratio |\n| --- | --- | --- | --- |")
        for order in (1, 2, 3):
            times = []
            for count in (1, 2):
                os.sched_setaffinity(0, cores[:count])
                times.append(best(partial(ours, traces, labels, order), 7, time.perf_counter)[0])
            print(
                f"| order {order} | {times[0]:.3f} | {times[1]:.3f} | {times[0] / times[1]:.2f} |"
            )


if __name__ == "__main__":
    main()
