"""One campaign on one open target: its blocks, and the store that keeps them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._base.progress import Progress
from sharesmith._commands.common.cluster import ordered_map
from sharesmith._share_gen.design import Sources
from sharesmith._traces.campaign.clipping import CLIPPED, clipping_doubts
from sharesmith._traces.campaign.experiment import Experiment, Subject, design_of
from sharesmith._traces.campaign.fixed_vs_random import (
    Batch,
    Campaign,
    Target,
    capture_span,
    plan_blocks,
)
from sharesmith._traces.store.group import StoreWriter, read_store

_SHOWN_DIGITS = 16
_DERIVED = ("model", "untested", "first_cycle", "first_step")


@dataclass(frozen=True)
class Recording:
    """An S-box's input is the plaintext XOR `key`, and `campaign.fixed` is such an input.

    An experiment on a cipher has its own key, and `key` is then 0.
    """

    subject: Subject
    target_name: str
    target: Target
    campaign: Campaign
    key: int
    traces: int
    liberty: tuple[Path, ...] = ()
    _clipped: list[int] = field(default_factory=list, init=False, repr=False)
    _stored_doubts: list[str] = field(default_factory=list, init=False, repr=False)

    @property
    def doubts(self) -> list[str]:
        """Why the traces so far cannot pass, with those that a resumed store already had."""
        return [*self._stored_doubts, *clipping_doubts(sum(self._clipped))]

    @property
    def fixed(self) -> int | str:
        """The fixed class's value as the user gives it: a number, or a cipher's hex digits."""
        if isinstance(self.subject, Experiment):
            return self.subject.hex(self.campaign.fixed)
        return self.campaign.fixed ^ self.key

    @property
    def settings(self) -> dict[str, Any]:
        """What the store records, and what a resumed campaign must repeat."""
        window, subject = self.target.nonlinear_window, self.subject
        if isinstance(subject, Experiment):
            inputs = subject.settings
        else:
            inputs = {"table": subject.table, "key": self.key}
        settings = {
            **self.target.settings,
            "target": self.target_name,
            "design": design_of(subject).top,
            "design_sha256": fingerprint(design_of(subject)),
            **inputs,
            "liberty_sha256": _digest(self.liberty) if self.liberty else None,
            "masks": "on" if self.campaign.masks else "off",
            "fixed": self.fixed,
            "seed": self.campaign.seed,
            "block_size": self.target.block_size,
            "nonlinear_window": [window.start, window.stop],
        }
        return dict(json.loads(json.dumps(settings)))

    def batches(
        self,
        progress: Progress,
        *,
        store: Path | StoreWriter | None = None,
        scheduler: str | None = None,
    ) -> Generator[Batch, None, None]:
        """Yield each batch once it is safely stored, in a new store or after an open one's last."""
        writer = store if isinstance(store, StoreWriter) else None
        done = writer.traces if writer else 0
        if writer:
            require_same_settings(writer, {"origin": self.target.origin, **self.settings})
            writer.repair()
            self._stored_doubts.extend(read_store(writer.path).doubts if done else ())
        masks = "on" if self.campaign.masks else "off"
        label = f"{self.target_name}, masks {masks}, fixed {short_hex(self.fixed)}"
        progress(label, done, self.traces)
        spans = plan_blocks(self.target, done, self.traces)
        capture = partial(capture_span, self.target, self.campaign)
        with ExitStack() as stack:
            captured = stack.enter_context(closing(ordered_map(capture, spans, scheduler)))
            for batch in map(self._with_named_input, captured):
                if isinstance(store, Path) and writer is None:
                    writer = stack.enter_context(self._create_store(store, batch))
                if writer:
                    writer.append(batch)
                if clipped := int(np.count_nonzero(batch.data.get(CLIPPED, 0))):
                    self._clipped.append(clipped)
                done += len(batch.labels)
                progress(label, done, self.traces)
                yield batch

    def _with_named_input(self, batch: Batch) -> Batch:
        data = dict(batch.data)
        inputs = data.pop("input")
        if isinstance(self.subject, Experiment):
            data |= {name: inputs[:, part] for name, part in self.subject.columns.items()}
        else:
            data["plaintext"] = inputs ^ np.uint8(self.key) if self.key else inputs
        return Batch(batch.traces, batch.labels, data)

    def _create_store(self, path: Path, first: Batch) -> StoreWriter:
        return StoreWriter.create(
            path,
            origin=self.target.origin,
            samples=self.target.samples,
            dtype=first.traces.dtype,
            settings={**self.settings, "planned_traces": self.traces},
        )


def require_same_settings(writer: StoreWriter, current: Mapping[str, Any]) -> None:
    """Refuse to resume a store with other settings, and name the first that differs."""
    stored: Mapping[str, Any] = {**writer.settings, "origin": writer.origin}
    # Derived settings come last: the others name the cause.
    for name, value in sorted(current.items(), key=lambda item: item[0] in _DERIVED):
        if stored.get(name) != value:
            raise InputError(
                f"{writer.path} was captured with {name} = {stored.get(name)!r:.80}, but this "
                f"run has {value!r:.80}. Resume with the same design and flags, or capture "
                "into a new store."
            )


def short_hex(fixed: int | str) -> str:
    """Name a fixed input in a line of text."""
    if isinstance(fixed, int):
        return f"{fixed:#x}"
    return fixed if len(fixed) <= _SHOWN_DIGITS else f"{fixed[:_SHOWN_DIGITS]}..."


def fingerprint(design: Sources) -> str:
    """Return one hash of the design's sources as they are now."""
    return _digest((*design.verilog, *design.c, *design.c_cortex_m))


def _digest(files: tuple[Path, ...]) -> str:
    digests = b"".join(hashlib.sha256(path.read_bytes()).digest() for path in files)
    return hashlib.sha256(digests).hexdigest()
