"""Traces that a board kept although they clip. They can show a leak, but never its absence."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import spans
from sharesmith._traces.sets.source import Source

CLIPPED = "clipped"
"""The data that is 1 for a trace with a sample of the design at a limit of the ADC."""


def clipping_doubts(clipped: int) -> list[str]:
    """Return why a set with so many clipped traces cannot pass."""
    if not clipped:
        return []
    return [
        f"Clipped traces: {clipped:,} reach a limit of the ADC while the design runs. That can "
        "hide a leak, so these traces cannot pass, and it can move a leak to a lower order. "
        "Capture a part that does not clip, with --offset and --samples, or use a scope whose "
        "gain can be lowered."
    ]


def with_clipping_doubts(source: Source) -> Source:
    """Add the doubt of the traces that are marked. In the settings it outlasts a conversion."""
    doubts = list(source.settings.get("doubts", ()))
    if CLIPPED in source.settings.get("marks", ()) and len(source.traces):
        doubts += _marked(source)
    if not doubts:
        return source
    doubts = list(dict.fromkeys(doubts))
    settings = {**source.settings, "doubts": doubts}
    return replace(source, settings=settings, doubts=[*source.doubts, *doubts])


def _marked(source: Source) -> list[str]:
    try:
        marks = source.data[CLIPPED]
        blocks = spans(0, len(marks), marks.batch_rows)
        return clipping_doubts(sum(int(np.count_nonzero(marks.read(*span))) for span in blocks))
    except (KeyError, InputError):  # a damaged store must still open, to show a leak
        return ["The record of which traces clip is lost, so they cannot pass. Capture them again."]
