"""Warnings of faults in a set-up that fake a leak or hide one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._tvla.batches import Floats
from sharesmith._tvla.moments import Moments, fit_to_means, native_type
from sharesmith._tvla.setup_log import FINGERPRINTS, SetupLog
from sharesmith._tvla.verdict import FALSE_ALARM_RATE, SetupFault

# Each check is set so that a sound set-up trips it about this rarely.
_CHANCE = 1e-4
# A check that withholds a pass must trip far more rarely still.
_BLINDING_CHANCE = FALSE_ALARM_RATE / 10
_BLINDING_SHARE = 0.02
_SIGMAS = 4.0
_SMALL_CLASS = 100
_MIN_WAVEFORM = 16
_WRAP_GAIN = 4
_SORTED_VALUES = 1 << 20
_MAX_LAG = 3


def setup_faults(
    log: SetupLog,
    classes: Moments,
    t: Floats,
    leaks: bool,
    first_sample: int,
    number: Callable[[int], int],
    has_leaked: bool,
) -> list[SetupFault]:
    """Describe each fault that shows.

    `t` and `leaks` are those of order 1, and `has_leaked` is whether it did with fewer traces.
    """
    kept = sorted(log.specimens, key=lambda specimen: specimen.position)
    traces = np.array([specimen.trace for specimen in kept], native_type(kept[0].trace.dtype))
    labels = np.array([specimen.label for specimen in kept])
    positions = np.array([number(specimen.position) for specimen in kept])
    reach = _MAX_LAG if classes.samples >= 2 * _MIN_WAVEFORM else None
    means = classes.tables[:, 0] + classes.tables[:, 1]
    levels, misfits = fit_to_means(traces, labels.tolist(), means, reach)
    repeats = list(_duplicates(log, traces[:, log.fingerprint_columns], labels))
    copies = list(_copies(log, classes.counts, bool(repeats)))
    warnings = [
        *_class_sizes(classes.counts),
        *_constant(classes, first_sample),
        *(() if copies else repeats),
        *_clipping(traces, first_sample),
        *(_shifts(misfits, classes.samples, positions) if reach else ()),
        *_offset(t, leaks),
    ]
    return [
        *(SetupFault(warning, blinds=False) for warning in warnings),
        *(SetupFault(text, has_leaked) for text in _drift(levels)),
        *_wrapped(traces, kept[0].trace.dtype, first_sample),
        *_flat(log, classes, means, traces, number),
        *copies,
    ]


def _class_sizes(sizes: NDArray[np.int64]) -> Iterator[str]:
    both = f"{sizes[0]:,} and {sizes[1]:,} traces"
    if sizes.min() < _SMALL_CLASS:
        yield (
            f"This is a small set (classes of {both}). It is tested with Student's tails, "
            "and only a strong leak can show."
        )
    gap, total = int(sizes.max() - sizes.min()), int(sizes.sum())
    if gap > max(0.1 * total, _SIGMAS * math.sqrt(total)):
        yield (
            f"The classes are imbalanced ({both}), and the smaller one limits what can show. "
            "In a fixed-vs-random test, draw each class by a fair coin."
        )


def label_order_faults(log: SetupLog, sizes: NDArray[np.int64]) -> Iterator[str]:
    """Describe an order of the labels that is not random."""
    from scipy.fft import rfft

    advice = "Draw the class of every trace at random."
    total = int(sizes.sum())
    # Wald and Wolfowitz's runs test.
    expected = 2 * float(sizes[0]) * float(sizes[1]) / total
    spread = math.sqrt(expected * (expected - 1) / (total - 1))
    if log.label_changes == 1 or log.label_changes < expected - _SIGMAS * max(spread, 1):
        yield (
            f"The classes are not interleaved: they come in {log.label_changes + 1:,} runs, where "
            f"chance gives about {expected + 1:,.0f}. Any drift then looks like a leak. {advice}"
        )
        return
    labels = log.first_labels - log.first_labels.mean()
    if min(log.first_labels.sum(), (1 - log.first_labels).sum()) < 8:
        return
    # Zero padding finds a period that does not divide the number of traces.
    spectrum = rfft(labels.astype(np.float32), 4 * len(labels))
    power = (spectrum.real**2 + spectrum.imag**2) / (labels @ labels)
    if power.max() > math.log(2 * len(labels) / _CHANCE):
        # The harmonics of a short pulse are as strong as its fundamental.
        period = 4 * len(labels) / max(1, _first_summit(power))
        yield (
            f"The labels are periodic, repeating about every {period:,.3g} traces. Whatever else "
            f"has that period, such as a position in a batch, then looks like a leak. {advice}"
        )


def _first_summit(power: Floats) -> int:
    first = int(np.argmax(power > power.max() / 2))
    return first + int(power[first : first + 4].argmax())


def _flat(
    log: SetupLog,
    classes: Moments,
    means: Floats,
    traces: NDArray[Any],
    number: Callable[[int], int],
) -> Iterator[SetupFault]:
    if log.first_flat is None:
        return
    tables = classes.tables
    low, high = log.flat_levels
    distances = np.minimum(*(np.maximum(mean - low, high - mean) for mean in means))
    swell = distances * math.sqrt(log.flat_traces)
    matters = log.flat_traces >= _BLINDING_SHARE * log.traces or bool(
        (swell > np.sqrt(tables[:, 2].sum(axis=0) / 10)).any()
    )
    blinds = matters and not _is_flat_by_chance(traces, log.traces)
    if blinds or classes.samples >= _MIN_WAVEFORM or 2 * log.flat_traces > log.traces:
        yield SetupFault(
            f"Flat traces: {log.flat_traces:,} of {log.traces:,}, first trace "
            f"{number(log.first_flat)}. They inflate the variance and can hide a leak. Look for "
            "missed triggers, and leave them out with tvla --exclude flat.",
            blinds,
        )


def _is_flat_by_chance(traces: NDArray[Any], total: int) -> bool:
    """Tell whether the others are so short, sparse or free of noise that some would be flat."""
    others = traces[(traces != traces[:, :1]).any(axis=1)]
    if not len(others):
        return bool(traces.shape[1] < _MIN_WAVEFORM)
    ties = others[:, 1:] == others[:, :-1]
    chance = ((ties.sum() + 1) / (ties.size + 1)) ** ties.shape[1]
    is_noiseless = len({trace.tobytes() for trace in others}) < 0.9 * len(others)
    return is_noiseless or bool(chance * total > _BLINDING_CHANCE)


def _copies(log: SetupLog, sizes: NDArray[np.int64], has_repeats: bool) -> Iterator[SetupFault]:
    """Find equal traces in both classes more often than random labels would put them there."""
    from scipy.special import bdtrc

    def is_excess(found: int, trials: int, chance: float, among: float) -> bool:
        is_many = found - trials * chance > _BLINDING_SHARE * among
        return is_many and bool(bdtrc(found - 1, trials, chance) < _BLINDING_CHANCE)

    counts = log.fingerprints()[1].astype(np.float64)
    totals, share = counts.sum(axis=1), sizes[0] / log.traces
    repeated = totals[totals > 1]
    if not len(repeated):
        return
    mixed = int(counts.all(axis=1).sum())
    mixing = float(np.mean(1 - share**repeated - (1 - share) ** repeated))
    equal = float(totals @ totals / totals.sum() ** 2)
    if has_repeats and is_excess(mixed, len(repeated), mixing, counts.sum(axis=0).min()):
        found = f"{mixed:,} are in both classes"
    elif is_excess(log.echoes, log.label_changes, equal, 2 * sizes.min()):
        found = f"{log.echoes:,} repeat the trace before them, which is of the other class"
    else:
        return
    yield SetupFault(
        f"Duplicated traces: {found}. That makes the classes alike, and hides a leak. Look for a "
        "file that was copied, or a scope that gave its last trace again. Give each class its "
        "own traces, or leave the copies out with tvla --exclude."
    )


def _constant(classes: Moments, first_sample: int) -> Iterator[str]:
    constant = np.flatnonzero((classes.tables[:, 2] == 0).all(axis=0))
    if len(constant):
        yield (
            f"Samples with zero variance, constant in each class: {len(constant):,} of "
            f"{classes.samples:,}, first sample {first_sample + constant[0]}. There t is 0 if "
            "the classes agree, and infinite if they differ. If not padding, they may be clipped."
        )


def _duplicates(log: SetupLog, columns: NDArray[Any], labels: NDArray[np.int64]) -> Iterator[str]:
    _, counts = log.fingerprints()
    checked = int(counts.sum())
    repeats = checked - len(counts)
    if not repeats:
        return
    # Short traces with little noise repeat by chance: estimate how often, column by column.
    chance = 0.0
    for label in np.unique(labels):
        distinct = np.unique(columns[labels == label], axis=0)
        pairs = len(distinct) * (len(distinct) - 1)
        ties = [np.unique(column, return_counts=True)[1] for column in distinct.T]
        if pairs:
            alike = math.prod(float(tie @ (tie - 1) + 1) / (pairs + 1) for tie in ties)
            chance = max(chance, alike)
    by_chance = chance * checked * log.traces / 2
    if by_chance < _CHANCE or repeats > 10 * by_chance + 10:
        among = f"{checked:,}" if len(counts) < FINGERPRINTS else f"the {checked:,} compared"
        yield (
            f"Duplicated traces: {repeats:,} of {among} repeat an earlier one. A trace that "
            "counts twice inflates t and can fake a leak. Remove the copies."
        )


def _clipping(traces: NDArray[Any], first_sample: int) -> Iterator[str]:
    lowest, highest = traces.min(axis=0), traces.max(axis=0)
    varies = lowest != highest
    if not varies.any():
        return
    for side, sign, ends in (("lowest", -1, lowest), ("highest", 1, highest)):
        limit = ends[varies].max() if sign > 0 else ends[varies].min()
        columns = np.flatnonzero(varies & (ends == limit))
        hits = (traces[:, columns] == limit).sum(axis=0)
        most = np.argsort(-hits, kind="stable")[: min(np.count_nonzero(2 * hits > hits.max()), 8)]
        worst = columns[most]
        values, counts = np.unique(sign * traces[:, worst].astype(np.float64), return_counts=True)
        # A tail thins out towards its end, unless a limit piles it up there.
        inner = int(counts[-3:-1].max(initial=0))
        if len(values) >= 6 and counts[-1] > 1.25 * inner + 2 * _SIGMAS * math.sqrt(inner):
            yield (
                f"The traces look clipped: values pile up at the {side} one, "
                f"{sign * values[-1]:g}, most at sample {first_sample + worst[0]}. "
                "Clipping hides a leak, or moves it to a lower order. Lower the gain."
            )


def _wrapped(traces: NDArray[Any], dtype: np.dtype[Any], first_sample: int) -> Iterator[SetupFault]:
    """Find integers that are read with the wrong sign: they jump between the ends of the range."""
    if dtype.kind not in "iu":
        return
    span, floor = 256.0**dtype.itemsize, float(np.iinfo(dtype).min)
    lowest, highest = (ends.astype(np.float64) for ends in (traces.min(axis=0), traces.max(axis=0)))
    wraps = (lowest - floor < span / 16) & (highest - floor >= span * 15 / 16)
    wide, step = np.flatnonzero(wraps), max(_SORTED_VALUES // len(traces), 1)
    for first in range(0, len(wide), step):
        columns = wide[first : first + step]
        codes = np.sort(traces[:, columns].astype(np.float64) - floor, axis=0)
        # A digital channel also jumps between the ends, but takes few values.
        is_analogue = np.count_nonzero(np.diff(codes, axis=0), axis=0) >= 3
        other = (codes + span / 2) % span
        wraps[columns] = is_analogue & (_WRAP_GAIN * other.var(axis=0) < codes.var(axis=0))
    if wraps.any():
        advice = (
            "They look unsigned: add --unsigned."
            if dtype.kind == "i"
            else "They look signed: leave out --unsigned, or save them with a signed type."
        )
        yield SetupFault(
            f"Values jump between the two ends of {dtype.name} at {int(wraps.sum()):,} of "
            f"{len(wraps):,} samples, first sample {first_sample + int(wraps.argmax())}. That "
            f"hides a leak. {advice}"
        )


def _drift(levels: Floats) -> Iterator[str]:
    from scipy.special import fdtrc

    periods = np.array_split(levels, min(max(len(levels) // 8, 2), 8))
    between = sum(len(period) * (period.mean() - levels.mean()) ** 2 for period in periods)
    within = sum(len(period) * period.var() for period in periods)
    freedom = len(periods) - 1, len(levels) - len(periods)
    if within > 0 and fdtrc(*freedom, between / freedom[0] / (within / freedom[1])) < _CHANCE:
        yield (
            f"The traces drift: {between / (between + within):.0%} of the variance of their mean "
            "level follows the time of capture. Drift hides a leak, or fakes one if the classes "
            "are not interleaved. Let the set-up warm up and steady its supply, or test each "
            "part of the capture alone."
        )


def _shifts(misfits: Floats, samples: int, positions: NDArray[np.int64]) -> Iterator[str]:
    # Noise alone moves the misfit by a part in the square root of the number of samples.
    margin = 1.25 + 2 * _SIGMAS / math.sqrt(samples)
    shifted = positions[misfits.min(axis=1) * margin < misfits[:, _MAX_LAG]]
    if len(shifted):
        yield (
            f"Traces are shifted in time: {len(shifted):,} of the {len(misfits):,} examined, such "
            f"as trace {shifted[0]}, fit the mean better when moved. That hides a leak, or fakes "
            "one if it goes with the class. Check the trigger, or align the traces."
        )


def _offset(t: Floats, leaks: bool) -> Iterator[str]:
    t = t[np.isfinite(t) & (t != 0)]
    if len(t) < _MIN_WAVEFORM:
        return
    median = float(np.median(t))
    if abs(median) > (1.5 if leaks else 2.5) and np.mean(t * median > 0) > 0.9:
        yield (
            f"t is shifted across the whole trace (its median is {median:.1f}), not peaked. That "
            "suggests an offset between the classes, as from loading the input before the "
            "trigger. Wait before the trigger, or test a window that the offset does not reach."
        )
