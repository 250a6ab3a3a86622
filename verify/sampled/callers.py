"""A caller for each lane of a core, who keeps to the protocol and takes every liberty in it."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

from sharesmith._masked_rtl.emit.core.hold import ACCEPTED
from sharesmith._masked_rtl.emit.interfaces.base import DECRYPT, Interface, OutputChannel
from sharesmith._share_gen.cipher.language.operation import BLOCK_INPUTS
from sharesmith._share_gen.cipher.model import Sent, Taken
from sharesmith._share_gen.gf2 import set_bits
from sharesmith._verify.sampled.cases import SampleOperation
from sharesmith._verify.sampled.lanes import ALL_LANES, LANES, Lanes
from sharesmith._verify.sequential.symbols import mask_of

Script = Generator[tuple[SampleOperation, int | None], int, None]
"""Yields cases, each with the cycles after which a reset cuts it short. It is sent their cycles."""
_CYCLES_PER_STEP = 24
_CYCLES_PER_TRANSFER = 400


class WrongFunctionError(Exception):
    pass


@dataclass
class _Job:
    case: SampleOperation
    started: int
    blocks: Iterator[Taken]
    beats: Iterator[Sent]
    follows_reset: bool
    block: Taken | None = None
    has_revealed: bool = False


class Callers:
    """Inputs that a core must not read are random: between transfers, and past a block's end."""

    def __init__(self, interface: Interface, lanes: Lanes, scripts: Sequence[Script]) -> None:
        self._interface, self._cipher = interface, interface.cipher
        self._lanes, self._scripts, self._rng = lanes, scripts, random.Random(0)
        self._inputs = dict(self._interface.inputs)
        if DECRYPT in self._interface.control_inputs:
            self._inputs["decrypt"] = (DECRYPT,)
        self._block_ports, self._held_ports = list[str](), list[str]()
        for name, ports in self._inputs.items():
            (self._block_ports if name in BLOCK_INPUTS else self._held_ports).extend(ports)
        self._eager, self._slow = mask_of(range(0, LANES, 3)), mask_of(range(1, LANES, 12))
        self._jobs: dict[int, _Job] = {}
        self._alarms: dict[int, list[tuple[int, _Job, bool]]] = defaultdict(list)
        self._busy = self._running = self._offering = self._was_reset = 0
        self.cycle = self.finished = self.resets = 0

    def cycles(self) -> Iterator[int]:
        """Run every script to its end, and pause after each cycle."""
        self._exchange(ALL_LANES)
        self._was_reset = ALL_LANES
        for lane, script in enumerate(self._scripts):
            self._begin(lane, next(script), follows_reset=True)
        while self._jobs:
            self.cycle += 1
            resets = 0
            for lane, job, is_overdue in self._alarms.pop(self.cycle, ()):
                if self._jobs.get(lane) is job:
                    if is_overdue:
                        raise self._wrong(lane, "the core does not finish")
                    resets |= 1 << lane
            self._exchange(resets)
            self._was_reset = resets
            for lane in set_bits(resets):
                self.resets += 1
                self._go_on(lane, follows_reset=True)
            yield self.cycle

    def _exchange(self, resets: int) -> None:
        """One cycle, in which some lanes are reset."""
        lanes, interface = self._lanes, self._interface
        accepting = self._ready() if interface.output_ready else ALL_LANES
        starts = self._busy & ~self._running
        if interface.starts_in_reset:
            starts &= self._ready() | self._was_reset
            # A lane that has no more to do stays in reset.
            resets |= starts | ALL_LANES & ~self._busy
        else:
            starts &= self._ready()
        self._running |= starts
        self._offering |= self._busy & self._ready() if interface.block.valid else self._running
        live = ALL_LANES & ~resets
        lanes.drive(self._held_ports, self._running)
        lanes.drive(self._block_ports, self._offering)
        lanes.raise_in(interface.reset, resets if interface.reset_level else live)
        offered = {interface.operation: self._running, interface.block: self._offering}
        raised = {channel.valid: chosen for channel, chosen in offered.items()}
        for port, chosen in (raised | {interface.output_ready: accepting}).items():
            if port:
                lanes.raise_in(port, chosen)
        lanes.clock()

        for lane in set_bits(lanes.watched_sum & (ALL_LANES if self.cycle else 0)):
            job = self._job(lane, "unmasks a bit")
            if not job.case.is_authentic:
                raise self._wrong(lane, "the core unmasks a 1, which is not its verdict")
            job.has_revealed = True
        for output in interface.output_channels:
            self._watch(output, live, accepting)
        finished, taken = (
            lanes.high(channel.ready) & live & (chosen if channel.valid else ALL_LANES)
            for channel, chosen in offered.items()
        )
        self._take(taken)
        self._finish(finished)

    def _watch(self, channel: OutputChannel, live: int, accepting: int) -> None:
        lanes, interface = self._lanes, self._interface
        valid = lanes.high(channel.valid) & live
        for port in interface.ports_of(channel) if interface.zeroes_outputs else ():
            for lane in set_bits(lanes.nonzero(port) & live & ~valid):
                raise self._wrong(lane, f"{port} is not zero while {channel.valid} is low")
        by_number = [valid]
        for bit in range(interface.widths[channel.selector]) if channel.selector else ():
            high = lanes.high(str(channel.selector), bit)
            by_number = [chosen & half for half in (~high, high) for chosen in by_number]
        for number in range(len(channel.kinds), len(by_number)):
            for lane in set_bits(by_number[number]):
                raise self._wrong(lane, f"{channel.selector} is {number}")
        for kind, chosen in zip(channel.kinds, by_number, strict=False):
            self._receive(kind, chosen & accepting)

    def _ready(self) -> int:
        """A third of the lanes never stall, and a few do so for long."""
        often, *rarely = (self._rng.getrandbits(LANES) for _ in range(4))
        return self._eager | often & (~self._slow | rarely[0] & rarely[1] & rarely[2])

    def _begin(
        self, lane: int, turn: tuple[SampleOperation, int | None], follows_reset: bool
    ) -> None:
        case, cut_after = turn
        job = _Job(case, self.cycle, iter(case.taken), iter(case.sent), follows_reset)
        self._jobs[lane] = job
        self._busy |= 1 << lane
        transfers = 1 + len(case.taken) + len(case.sent)
        patience = _CYCLES_PER_STEP * case.steps + _CYCLES_PER_TRANSFER * transfers
        self._alarms[self.cycle + (cut_after or patience)].append((lane, job, not cut_after))
        held = self._interface.held_inputs(case.request)
        if not case.request.tag:
            held["tag"] = self._rng.getrandbits(8 * self._cipher.tag_bytes)
        self._load(lane, **held)
        self._next_block(lane, job)

    def _next_block(self, lane: int, job: _Job) -> None:
        size = self._cipher.block_bytes
        values = {stream: self._rng.getrandbits(8 * size) for stream in ("message", "ad")}
        job.block = next(job.blocks, None)
        if job.block:
            stream, data, last = job.block
            given = self._interface.on_port(data)
            given += self._rng.randbytes(size - len(given))
            values[stream] = int.from_bytes(given, "little")
            values |= {"length": len(data), "last": last, "partial": len(data) < size}
        self._load(lane, **values)

    def _load(self, lane: int, **values: int) -> None:
        for name, value in values.items():
            if name in self._inputs:
                self._lanes.load(self._inputs[name], lane, value)

    def _take(self, lanes: int) -> None:
        for lane in set_bits(lanes):
            job = self._job(lane, "takes a block")
            if not job.block:
                raise self._wrong(lane, "the core takes a block too many")
            self._next_block(lane, job)
        self._offering &= ~lanes

    def _receive(self, kind: str, lanes: int) -> None:
        if not lanes:
            return
        for lane, found in self._lanes.unshared(self._interface.outputs[kind], lanes):
            expected = next(self._job(lane, f"sends {kind}").beats, None)
            if expected is None or expected.kind != kind:
                raise self._wrong(lane, f"the core sends an unexpected {kind} beat")
            size = len(expected.data)
            if found[:size] != expected.data:
                wanted = expected.data.hex()
                raise self._wrong(lane, f"the core's {kind} is {found[:size].hex()}, not {wanted}")
            if self._interface.zeroes_outputs and any(found[size:]):
                raise self._wrong(lane, f"the core sends {found.hex()} for {size} bytes of {kind}")

    def _finish(self, lanes: int) -> None:
        for lane in set_bits(lanes):
            job = self._job(lane, "ends an operation")
            if job.block or next(job.beats, None):
                raise self._wrong(lane, "the core ends before it has taken and sent everything")
            if self._interface.hold and ACCEPTED in job.case.sent and not job.has_revealed:
                raise self._wrong(lane, "the core accepts the tag, but unmasks no good verdict")
            self.finished += 1
            self._go_on(lane, follows_reset=False)

    def _go_on(self, lane: int, follows_reset: bool) -> None:
        others = ~(1 << lane)
        self._busy &= others
        self._running &= others
        self._offering &= others
        try:
            turn = self._scripts[lane].send(self.cycle - self._jobs.pop(lane).started)
        except StopIteration:
            return
        self._begin(lane, turn, follows_reset)

    def _job(self, lane: int, action: str) -> _Job:
        if not self._running >> lane & 1:
            raise self._wrong(lane, f"the core {action}")
        return self._jobs[lane]

    def _wrong(self, lane: int, what: str) -> WrongFunctionError:
        if not self._running >> lane & 1:
            return WrongFunctionError(f"With no operation under way, {what}.")
        job = self._jobs[lane]
        before = "a reset" if job.follows_reset else "another operation"
        return WrongFunctionError(f"After {before}, in {job.case}, {what}.")
