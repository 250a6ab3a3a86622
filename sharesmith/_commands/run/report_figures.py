"""The report's plots, as inline SVG."""

from __future__ import annotations

from typing import Any

import numpy as np

from sharesmith._commands.run.leakage_test import TargetOutcome
from sharesmith._tvla import plots
from sharesmith._tvla.campaign import CampaignOutcome

_COLOURS = {"on": "#1f6fb2", "off": "#d1651a"}
_THRESHOLD_STYLE = {"color": "#59636e", "linestyle": "--", "linewidth": 0.9}


def first_order(outcome: TargetOutcome) -> str:
    return plots.to_svg(first_order_figure(outcome))


def first_order_figure(outcome: TargetOutcome) -> Any:
    """t against time with masks on and off, and how max |t| grows, for every fixed input."""
    figure = plots.new_figure(3.6)
    rows = [["on", "growth"], ["off" if outcome.controls else "on", "growth"]]
    panels = figure.subplot_mosaic(rows, width_ratios=[5, 4])
    for campaigns in filter(None, (outcome.controls, outcome.campaigns)):
        _draw_t(panels[campaigns[0].masks], campaigns)
        _draw_growth(panels["growth"], campaigns)
    title = "Masks on" if outcome.controls else "As it is, with no control"
    panels["on"].set_title(f"{title} ({outcome.origin})", loc="left", fontsize="medium")
    if outcome.controls:
        panels["on"].sharex(panels["off"])
        panels["on"].tick_params(labelbottom=False)
        title = "Masks off, tested only in the nonlinear layer (shaded)"
        panels["off"].set_title(title, loc="left", fontsize="medium")
        control = outcome.controls[0].assessment
        start = control.first_sample - 0.5
        panels["off"].axvspan(start, start + control.samples, color="#eceff2", zorder=0)
        figure.align_ylabels([panels["on"], panels["off"]])
    panels[rows[1][0]].set_xlabel("Sample")
    growth, history = panels["growth"], outcome.campaigns[0].assessment.history
    growth.plot(history.traces, history.threshold[0], **_THRESHOLD_STYLE, label="Threshold")
    growth.set(xscale="log", yscale="log", xlabel="Traces", ylabel="Max |t|")
    growth.set_title("First order, a line for each fixed input", loc="left", fontsize="medium")
    growth.set_ylim(bottom=0.3)
    growth.spines[["top", "right"]].set_visible(False)
    growth.legend(frameon=False, loc="upper left", fontsize="small")
    return figure


def all_orders(outcome: TargetOutcome) -> str:
    """Every tested order, for the campaign with the strongest first-order peak."""
    assessment = strongest(outcome).assessment
    return plots.to_svg(plots.t_figure(assessment)) + plots.to_svg(plots.history_figure(assessment))


def strongest(outcome: TargetOutcome) -> CampaignOutcome:
    return max(outcome.campaigns, key=lambda campaign: campaign.orders[0].max_abs_t)


def _draw_t(axes: Any, campaigns: tuple[CampaignOutcome, ...]) -> None:
    threshold = max(campaign.orders[0].threshold for campaign in campaigns)
    for campaign in campaigns:
        t = plots.drawable(campaign.assessment.t[0], threshold)
        plots.draw_curve(axes, t, campaign.assessment.first_sample, _COLOURS[campaign.masks])
        axes.lines[-1].set_alpha(0.7)
    for sign in (1, -1):
        axes.axhline(sign * threshold, **_THRESHOLD_STYLE)
    low, high = axes.get_ylim()
    axes.set(ylabel="t", ylim=(min(low, -1.3 * threshold), max(high, 1.3 * threshold)))


def _draw_growth(axes: Any, campaigns: tuple[CampaignOutcome, ...]) -> None:
    for index, campaign in enumerate(campaigns):
        history = campaign.assessment.history
        peaks = np.maximum(plots.drawable(history.max_abs_t[0], campaign.orders[0].threshold), 0.1)
        label = None if index else f"Masks {campaign.masks}"
        axes.plot(history.traces, peaks, color=_COLOURS[campaign.masks], linewidth=1.1, label=label)
