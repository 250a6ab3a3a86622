"""One campaign on one open target: its blocks, and the store that keeps them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._base.progress import Progress
from sharesmith._commands.cluster import ordered_map
from sharesmith._share_gen.design import Design, Sources
from sharesmith._traces.campaign import Batch, Campaign, Target, capture_span, plan_blocks
from sharesmith._traces.store import StoreWriter


@dataclass(frozen=True)
class Recording:
    """The S-box input is the plaintext XOR the key, and `campaign.fixed` is such an input."""

    design: Design
    target_name: str
    target: Target
    campaign: Campaign
    key: int
    traces: int

    @property
    def settings(self) -> dict[str, Any]:
        """What the store records, and what a resumed campaign must repeat."""
        window = self.target.nonlinear_window
        settings = {
            **self.target.settings,
            "target": self.target_name,
            "design": self.design.top,
            "design_sha256": fingerprint(self.design),
            "table": self.design.table,
            "masks": "on" if self.campaign.masks else "off",
            "fixed": self.campaign.fixed ^ self.key,
            "key": self.key,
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
            self._require_same_campaign(writer)
        masks = "on" if self.campaign.masks else "off"
        label = f"{self.target_name}, masks {masks}, fixed {self.campaign.fixed ^ self.key:#x}"
        progress(label, done, self.traces)
        spans = plan_blocks(self.target, done, self.traces)
        capture = partial(capture_span, self.target, self.campaign)
        with ExitStack() as stack:
            captured = stack.enter_context(closing(ordered_map(capture, spans, scheduler)))
            for batch in map(self._with_plaintext, captured):
                if isinstance(store, Path) and writer is None:
                    writer = stack.enter_context(self._create_store(store, batch))
                if writer:
                    writer.append(batch)
                done += len(batch.labels)
                progress(label, done, self.traces)
                yield batch

    def _with_plaintext(self, batch: Batch) -> Batch:
        data = dict(batch.data)
        inputs = data.pop("input")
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

    def _require_same_campaign(self, writer: StoreWriter) -> None:
        stored: Mapping[str, Any] = {**writer.settings, "origin": writer.origin}
        for name, value in {"origin": self.target.origin, **self.settings}.items():
            if stored.get(name) != value:
                raise InputError(
                    f"{writer.path} was captured with {name} = {stored.get(name)!r:.80}, but this "
                    f"run has {value!r:.80}. Resume with the same design and flags, or capture "
                    "into a new store."
                )


def fingerprint(design: Sources) -> str:
    """Return one hash of the design's sources as they are now."""
    sources = (*design.verilog, *design.c, *design.c_cortex_m)
    digests = b"".join(hashlib.sha256(path.read_bytes()).digest() for path in sources)
    return hashlib.sha256(digests).hexdigest()
