"""Opens a simulator or a board by its name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError, require_choice
from sharesmith._base.files import PathLike
from sharesmith._base.options import Options
from sharesmith._base.progress import Progress
from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.design import Design
from sharesmith._traces.boards import board_names, open_board
from sharesmith._traces.boards.registry import check_bitstream_use, require_board_runs
from sharesmith._traces.campaign.choices import choose_experiment
from sharesmith._traces.campaign.experiment import Experiment, ExperimentOptions
from sharesmith._traces.campaign.fixed_vs_random import Target

_SIMULATED_CORES = {"sim-m4": "m4", "sim-m0": "m0"}
SIMULATORS = ("sim-rtl", *_SIMULATED_CORES)
MAX_TRACES = 10**10
_SIMULATED_TRACES = 100_000
_BOARD_TRACES = 10_000
_MAX_NOISE = 1e6
_SIMULATOR_OPTIONS = ("noise", "scheduler")
_NOT_FOR_BOARDS = (*_SIMULATOR_OPTIONS, "liberty")


@dataclass(frozen=True)
class TargetOptions(Options):
    """`noise` and `scheduler` are for simulators, `liberty` for sim-rtl, the rest for boards."""

    noise: float | None = None
    scheduler: str | None = None
    emulate: bool = False
    scope: Any = None
    serial: str | None = None
    gain: float | None = None
    samples: int | None = None
    offset: int | None = None
    bitstream: PathLike | None = None
    liberty: tuple[Path, ...] = ()

    @property
    def for_boards(self) -> dict[str, Any]:
        return {key: value for key, value in self.given().items() if key not in _NOT_FOR_BOARDS}

    def check(self, targets: Sequence[str]) -> None:
        """Refuse an unknown target, and an option that none of the targets would use."""
        for name in targets:
            require_choice("--target", name, [*SIMULATORS, *board_names()])
        simulated = [name in SIMULATORS for name in targets]
        if all(simulated) and self.for_boards:
            raise InputError(
                f"--{next(iter(self.for_boards))} is for a board, and {targets[0]} is a simulator. "
                f"Drop it, or give --target one of: {', '.join(board_names())}."
            )
        for board in set(targets) - set(SIMULATORS):
            check_bitstream_use(self.bitstream, board, emulate=self.emulate)
        for option in _SIMULATOR_OPTIONS:
            if getattr(self, option) is not None and not any(simulated):
                raise InputError(f"--{option} is for simulators, not for {targets[0]}. Drop it.")
        noise: object = self.noise
        if noise is not None and not (isinstance(noise, Real) and 0 <= float(noise) <= _MAX_NOISE):
            raise InputError(
                f"--noise must be a number from 0 to {_MAX_NOISE:,.0f}, not {noise!r}."
            )


def default_traces(name: str) -> int:
    return _SIMULATED_TRACES if name in SIMULATORS else _BOARD_TRACES


def core_of(name: str) -> str | None:
    """Return the Cortex-M core that a target runs C on, or None if it runs the RTL."""
    return BOARDS[name].chip.core if name in BOARDS else _SIMULATED_CORES.get(name)


def choose_for_targets(
    design: Design | CipherDesign, options: ExperimentOptions, targets: Sequence[str]
) -> Experiment:
    """Return the experiment that the options ask for, if all the targets can run it."""
    experiment = choose_experiment(design, options, on_core=None in map(core_of, targets))
    for board in set(targets) - set(SIMULATORS):
        require_board_runs(type(experiment), board)
    return experiment


@contextmanager
def open_target(
    subject: Experiment,
    name: str,
    options: TargetOptions,
    progress: Progress,
    stored: Mapping[str, Any] | None = None,
) -> Iterator[Target]:
    """Yield a target that is ready to capture. `stored` are the settings of a resumed campaign."""
    if name not in SIMULATORS:
        with open_board(
            subject, name, settings=stored, progress=progress, **options.for_boards
        ) as board:
            yield board
        return
    progress(f"Building for {name}", 0, None)
    noise = (stored or {}).get("noise") if options.noise is None else float(options.noise)
    yield _simulator(subject, _SIMULATED_CORES.get(name), noise, options.liberty)


def _simulator(
    subject: Experiment, core: str | None, noise: float | None, liberty: tuple[Path, ...]
) -> Target:
    from sharesmith._traces.simulators.code import CodeSimulator
    from sharesmith._traces.simulators.netlist import RtlSimulator

    if core is None:
        return RtlSimulator(subject, noise=noise, liberty=liberty)
    return CodeSimulator(subject, core=core, noise=noise)
