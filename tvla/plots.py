"""Figures of an assessment. They need no display and leave pyplot's state alone."""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._tvla.assessment import Assessment
from sharesmith._tvla.batches import Floats
from sharesmith._tvla.bivariate import BivariateVerdict
from sharesmith._tvla.chi_squared import ChiSquaredVerdict
from sharesmith._tvla.snr import SnrResult
from sharesmith._tvla.verdict import FINDINGS

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_ORDER_COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#e69f00")
_LIMIT_STYLE: dict[str, Any] = {"color": "#d55e00", "linestyle": "--", "linewidth": 1}
_WIDTH = 9.0
_BUCKETS = 1000
_MAP_CELLS = 200
_HISTORY_HEIGHT = 3.0


def thinned(values: Floats, buckets: int = _BUCKETS) -> NDArray[np.intp]:
    """Return the indices to draw: the lowest and the highest of each bucket, and both ends."""
    if len(values) <= 2 * buckets:
        return np.arange(len(values))
    size = -(-len(values) // buckets)
    rows = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(rows)) * size
    ends = [0, len(values) - 1]
    kept: NDArray[np.intp] = np.r_[ends, starts + rows.argmin(axis=1), starts + rows.argmax(axis=1)]
    return np.unique(kept)


def thinned_map(values: Floats, cells: int = _MAP_CELLS) -> tuple[Floats, int]:
    """Return the largest value of each block of a square map, and the side of a block."""
    side = -(-len(values) // cells)
    padded = np.pad(values, (0, -len(values) % side))
    blocks = len(padded) // side
    return padded.reshape(blocks, side, blocks, side).max(axis=(1, 3)), side


def drawable(values: Floats, threshold: float) -> Floats:
    """Put infinite values above everything else, so that they show."""
    top = 1.2 * max(threshold, float(np.abs(values[np.isfinite(values)]).max(initial=0)))
    return np.clip(values, -top, top)


def new_figure(height: float) -> Any:
    """Return an empty figure of the common width."""
    from matplotlib.figure import Figure

    return Figure(figsize=(_WIDTH, height), layout="constrained")


def draw_curve(axes: Any, values: Floats, first_sample: int, colour: str) -> None:
    """Draw one finite value a sample, thinned without losing a peak."""
    from matplotlib.ticker import MaxNLocator

    shown = thinned(values)
    marker = "." if len(values) <= 64 else ""
    axes.plot(first_sample + shown, values[shown], color=colour, linewidth=0.8, marker=marker)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.margins(x=0.01, y=0.1)
    axes.spines[["top", "right"]].set_visible(False)


def _title(axes: Any, text: str) -> None:
    axes.set_title(text, loc="left", fontsize="medium")


def _t_height(assessment: Assessment) -> float:
    """Return the height, in inches, that `_draw_t` needs."""
    return 0.6 + 1.8 * len(assessment.orders)


def _draw_t(figure: FigureBase, assessment: Assessment) -> None:
    """Draw t against time: a panel for each order, with its threshold and its peak."""
    panels = figure.subplots(len(assessment.orders), sharex=True, squeeze=False)[:, 0]
    for axes, verdict, t in zip(panels, assessment.orders, assessment.t, strict=True):
        values, colour = drawable(t, verdict.threshold), _ORDER_COLOURS[verdict.order - 1]
        draw_curve(axes, values, assessment.first_sample, colour)
        for sign in (1, -1):
            axes.axhline(sign * verdict.threshold, **_LIMIT_STYLE)
        peak = values[verdict.at_sample - assessment.first_sample]
        axes.plot(verdict.at_sample, peak, "o", color=colour, fillstyle="none")
        axes.set_ylabel("t")
        _title(
            axes,
            f"Order {verdict.order}: {FINDINGS[verdict.leaks]}. Max |t| {verdict.max_abs_t:.2f} "
            f"at sample {verdict.at_sample}, threshold {verdict.threshold:.2f}",
        )
    panels[-1].set_xlabel("Sample")


def _draw_history(figure: FigureBase, assessment: Assessment) -> None:
    """Draw max |t| against the number of traces, with each order's threshold at that number."""
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    axes, history = figure.subplots(), assessment.history
    highest = max(verdict.threshold for verdict in assessment.orders)
    peaks = drawable(history.max_abs_t, highest)
    for index, colour in enumerate(_ORDER_COLOURS[: len(peaks)]):
        axes.plot(history.traces, peaks[index], ".-", color=colour, label=f"Order {index + 1}")
        axes.plot(history.traces, history.threshold[index], **{**_LIMIT_STYLE, "color": colour})
    axes.plot([], [], **{**_LIMIT_STYLE, "color": "grey"}, label="Threshold")
    axes.set(xscale="log", yscale="log", xlabel="Traces", ylabel="Max |t|")
    axes.set_ylim(min(0.5, highest / 2), 2 * max(highest, float(peaks.max())))
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def _draw_map(figure: FigureBase, verdict: BivariateVerdict) -> None:
    axes, (start, stop) = figure.subplots(), verdict.window
    sizes, side = thinned_map(np.abs(drawable(verdict.t, verdict.threshold)))
    ends = (start - 0.5, start - 0.5 + side * len(sizes))
    top = max(float(sizes.max()), 1.1 * verdict.threshold)
    image = axes.imshow(
        sizes, origin="lower", extent=(*ends, *ends), vmin=0, vmax=top, interpolation="nearest"
    )
    scale = axes.inset_axes((1.04, 0, 0.04, 1))
    figure.colorbar(image, cax=scale, label="|t|")
    scale.axhline(verdict.threshold, **_LIMIT_STYLE)
    axes.plot(*verdict.at_samples, "o", color="white", fillstyle="none", markersize=12)
    shown = (start - 0.5, stop - 0.5)
    axes.set(xlim=shown, ylim=shown, xlabel="Sample", ylabel="Sample")
    axes.locator_params(integer=True)
    axes.set_title(
        f"Bivariate: {FINDINGS[verdict.leaks]}. Max |t| {verdict.max_abs_t:.2f} at samples "
        f"{verdict.at_samples[0]} and {verdict.at_samples[1]}, threshold {verdict.threshold:.2f}",
        fontsize="medium",
    )


def _draw_chi_squared(figure: FigureBase, verdict: ChiSquaredVerdict, first_sample: int) -> None:
    axes = figure.subplots()
    draw_curve(axes, verdict.minus_log10_p, first_sample, "black")
    axes.axhline(verdict.threshold, **_LIMIT_STYLE)
    axes.set(xlabel="Sample", ylabel="-log10 p")
    _title(axes, f"Chi-squared: {FINDINGS[verdict.leaks]}. Peak at sample {verdict.at_sample}")


def _draw_snr(figure: FigureBase, result: SnrResult, first_sample: int) -> None:
    axes = figure.subplots()
    draw_curve(axes, drawable(result.snr, result.noise_floor), first_sample, "black")
    axes.set(xlabel="Sample", ylabel="SNR")
    _title(axes, f"SNR: max {result.max_snr:.4g} at sample {result.at_sample}")


def overview_figure(
    title: str,
    first_sample: int,
    assessment: Assessment | None,
    bivariate: BivariateVerdict | None,
    chi2: ChiSquaredVerdict | None,
    snr: SnrResult | None,
) -> Any:
    """Return one Matplotlib figure with the panels of every test that ran."""
    panels: list[tuple[float, Callable[[FigureBase], None]]] = []
    if assessment:
        panels.append((_t_height(assessment), partial(_draw_t, assessment=assessment)))
        panels.append((_HISTORY_HEIGHT, partial(_draw_history, assessment=assessment)))
    if bivariate:
        panels.append((5.0, partial(_draw_map, verdict=bivariate)))
    if chi2:
        panels.append((2.4, partial(_draw_chi_squared, verdict=chi2, first_sample=first_sample)))
    if snr:
        panels.append((2.4, partial(_draw_snr, result=snr, first_sample=first_sample)))
    heights = [height for height, _ in panels]
    figure = new_figure(sum(heights) + 0.4)
    # A file's name is text, even with dollar signs in it.
    figure.suptitle(title, parse_math=False)
    places = figure.subfigures(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for place, (_, draw) in zip(places, panels, strict=True):
        draw(place)
    return figure


def t_figure(assessment: Assessment) -> Any:
    """Return a Matplotlib figure of t against time."""
    figure = new_figure(_t_height(assessment))
    _draw_t(figure, assessment)
    return figure


def history_figure(assessment: Assessment) -> Any:
    """Return a Matplotlib figure of max |t| against the number of traces."""
    figure = new_figure(_HISTORY_HEIGHT)
    _draw_history(figure, assessment)
    return figure


def render(figure: Any, kind: str) -> bytes:
    """Return a figure as png, svg or pdf. The same figure gives the same bytes."""
    import matplotlib

    undated: dict[str, dict[str, None]] = {
        "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
        "pdf": {"CreationDate": None},
    }
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "sharesmith", "svg.fonttype": "none"}):
        figure.savefig(buffer, format=kind, dpi=130, metadata=undated.get(kind))
    return buffer.getvalue()


def to_svg(figure: Any) -> str:
    """Return a figure as one `<svg>` element, ready to stand in HTML."""
    text = render(figure, "svg").decode()
    return text[text.index("<svg") :]
