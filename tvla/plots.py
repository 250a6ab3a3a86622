"""Figures of an assessment. They need no display and leave pyplot's state alone."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._tvla.assessment import Assessment
from sharesmith._tvla.batches import Floats

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_ORDER_COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#e69f00")
LIMIT_STYLE: dict[str, Any] = {"color": "#d55e00", "linestyle": "--", "linewidth": 1}
WIDTH = 9.0
_BUCKETS = 1000


def thinned(values: Floats, buckets: int = _BUCKETS) -> NDArray[np.intp]:
    """Return the indices to draw: the lowest and the highest of each bucket, and both ends."""
    if len(values) <= 2 * buckets:
        return np.arange(len(values))
    size = -(-len(values) // buckets)
    rows = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(rows)) * size
    ends = [0, len(values) - 1]
    return np.unique(np.r_[ends, starts + rows.argmin(axis=1), starts + rows.argmax(axis=1)])


def drawable(values: Floats, threshold: float) -> Floats:
    """Put infinite values above everything else, so that they show."""
    top = 1.2 * max(threshold, float(np.abs(values[np.isfinite(values)]).max(initial=0)))
    return np.clip(values, -top, top)


def new_figure(height: float) -> Any:
    """Return an empty figure of the common width."""
    from matplotlib.figure import Figure

    return Figure(figsize=(WIDTH, height), layout="constrained")


def draw_curve(axes: Any, values: Floats, first_sample: int, colour: str) -> None:
    """Draw one finite value a sample, thinned without losing a peak."""
    from matplotlib.ticker import MaxNLocator

    shown = thinned(values)
    marker = "." if len(values) <= 64 else ""
    axes.plot(first_sample + shown, values[shown], color=colour, linewidth=0.8, marker=marker)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.margins(x=0.01, y=0.1)
    axes.spines[["top", "right"]].set_visible(False)


def t_height(assessment: Assessment) -> float:
    """Return the height, in inches, that `draw_t` needs."""
    return 0.6 + 1.8 * len(assessment.orders)


def draw_t(figure: FigureBase, assessment: Assessment) -> None:
    """Draw t against time: a panel for each order, with its threshold and its peak."""
    panels = figure.subplots(len(assessment.orders), sharex=True, squeeze=False)[:, 0]
    for axes, verdict, t in zip(panels, assessment.orders, assessment.t, strict=True):
        values, colour = drawable(t, verdict.threshold), _ORDER_COLOURS[verdict.order - 1]
        draw_curve(axes, values, assessment.first_sample, colour)
        for sign in (1, -1):
            axes.axhline(sign * verdict.threshold, **LIMIT_STYLE)
        peak = values[verdict.at_sample - assessment.first_sample]
        axes.plot(verdict.at_sample, peak, "o", color=colour, fillstyle="none")
        axes.set_ylabel("t")
        axes.set_title(
            f"Order {verdict.order}: {'leak' if verdict.leaks else 'no leak found'}. "
            f"Max |t| {verdict.max_abs_t:.2f} at sample {verdict.at_sample}, "
            f"threshold {verdict.threshold:.2f}",
            loc="left",
            fontsize="medium",
        )
    panels[-1].set_xlabel("Sample")


def draw_history(figure: FigureBase, assessment: Assessment) -> None:
    """Draw max |t| against the number of traces, with each order's threshold at that number."""
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    axes, history = figure.subplots(), assessment.history
    highest = max(verdict.threshold for verdict in assessment.orders)
    peaks = drawable(history.max_abs_t, highest)
    for index, colour in enumerate(_ORDER_COLOURS[: len(peaks)]):
        axes.plot(history.traces, peaks[index], ".-", color=colour, label=f"Order {index + 1}")
        axes.plot(history.traces, history.threshold[index], **{**LIMIT_STYLE, "color": colour})
    axes.plot([], [], **{**LIMIT_STYLE, "color": "grey"}, label="Threshold")
    axes.set(xscale="log", yscale="log", xlabel="Traces", ylabel="Max |t|")
    axes.set_ylim(min(1, highest / 2), 2 * max(highest, float(peaks.max())))
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def t_figure(assessment: Assessment) -> Any:
    """Return a Matplotlib figure of t against time."""
    figure = new_figure(t_height(assessment))
    draw_t(figure, assessment)
    return figure


def history_figure(assessment: Assessment) -> Any:
    """Return a Matplotlib figure of max |t| against the number of traces."""
    figure = new_figure(3.0)
    draw_history(figure, assessment)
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
