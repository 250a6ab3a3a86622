"""From a design and a board's name to a flashed, checked and calibrated target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sharesmith._base.errors import InputError, require_choice
from sharesmith._base.files import PathLike
from sharesmith._base.progress import Progress, silent
from sharesmith._traces.boards.calibration import Calibration, ScopeChoices, apply_gain, calibrate
from sharesmith._traces.boards.devices.device import Device
from sharesmith._traces.boards.errors import BoardError
from sharesmith._traces.boards.package import load_package, quietly, uninterrupted, usb_errors
from sharesmith._traces.boards.registry import board_names, build_device, check_bitstream_use
from sharesmith._traces.boards.rig import Rig
from sharesmith._traces.boards.scope import Scope, Window, one_line
from sharesmith._traces.boards.target import BoardTarget
from sharesmith._traces.campaign.experiment import Experiment


@contextmanager
def open_board(
    experiment: Experiment,
    board: str,
    *,
    emulate: bool = False,
    scope: Any = None,
    serial: str | None = None,
    bitstream: PathLike | None = None,
    gain: float | None = None,
    samples: int | None = None,
    offset: int | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> Iterator[BoardTarget]:
    """Build, flash, check every answer and calibrate.

    With the `settings` of a stored campaign, its gain and window take the place of pilot traces.
    A `scope` that the caller opened is set up anew, and left open.
    """
    request = ScopeChoices(gain, samples, offset)
    with open_rig(
        experiment,
        board,
        emulate=emulate,
        scope=scope,
        serial=serial,
        bitstream=bitstream,
        progress=progress,
    ) as rig:
        request.check_against(rig.scope.model)
        identity = {
            "board": board,
            "scope": rig.scope.model.name,
            "scope_serial": rig.scope.serial,
            **rig.device.settings,
        }
        stored = None if settings is None else _stored_calibration(settings, identity, request)
        flash_and_check(rig, progress)
        if stored is None:
            progress("Calibrating", 0, None)
            yield BoardTarget(rig, calibrate(rig, request, experiment.input_count), identity)
        else:
            apply_gain(rig, stored.gain)
            yield BoardTarget(rig, stored, identity, marks_clipping="marks" in (settings or {}))


@contextmanager
def open_rig(
    experiment: Experiment,
    board: str,
    *,
    emulate: bool = False,
    scope: Any = None,
    serial: str | None = None,
    bitstream: PathLike | None = None,
    progress: Progress = silent,
) -> Iterator[Rig]:
    """Build for a board and connect to its scope, without writing to either."""
    require_choice("board", board, board_names())
    if scope is not None and (emulate or serial is not None):
        raise InputError("An open scope is the board to use. Leave out emulate and serial.")
    check_bitstream_use(bitstream, board, emulate=emulate)
    load_package()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="sharesmith-")))
        progress(f"Building for {board}", 0, None)
        device = build_device(experiment, board, folder, bitstream)
        if scope is None:
            stack.enter_context(device.emulate().plugged_in() if emulate else nullcontext())
            rig = _connected(device, serial)
        else:
            rig = _borrowed(device, Scope(scope), board)
        yield stack.enter_context(closing(rig))


def flash_and_check(rig: Rig, progress: Progress = silent) -> None:
    """Program the device, start it, and check its answers."""
    progress("Flashing", 0, None)
    try:
        with quietly(), uninterrupted():
            rig.scope.set_up()
            rig.device.program(rig.scope)
    except usb_errors() as error:
        raise BoardError(
            f"The scope failed while flashing ({one_line(error)}). Replug it, and flash again."
        ) from None
    progress("Checking answers", 0, None)
    rig.start()
    rig.insist(rig.device.check_answers, "The known-answer test")


def _connected(device: Device, serial: str | None) -> Rig:
    scope = Scope.connect(device.scopes, serial)
    return Rig(scope, device, lambda: Scope.connect(device.scopes, scope.serial))


def _borrowed(device: Device, scope: Scope, board: str) -> Rig:
    if scope.model.name not in device.scopes:
        raise InputError(
            f"{board} needs a ChipWhisperer {' or '.join(device.scopes)}, "
            f"but the open scope is a {scope.model.name}."
        )
    return Rig(scope, device, None)


def _stored_calibration(
    settings: Mapping[str, Any], identity: Mapping[str, Any], request: ScopeChoices
) -> Calibration:
    given = {"gain_db": request.gain, "samples": request.samples, "offset": request.offset}
    wanted = {**identity, **{key: value for key, value in given.items() if value is not None}}
    for key, value in wanted.items():
        if settings.get(key) != value:
            raise InputError(
                f"The stored traces have {key} {settings.get(key)!r}, but this run has {value!r}. "
                "Resume with the same design, compiler, board and flags, or start a new store."
            )
    window = Window(settings["offset"], settings["samples"])
    return Calibration(settings["gain_db"], window, settings["trigger_samples"])
