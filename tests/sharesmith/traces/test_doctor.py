import sys
import time

import pytest
import usb1

import sharesmith
from sharesmith._commands import doctor as command
from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._traces.boards.options import board_names
from sharesmith._traces.boards.package import load_package, quietly
from support.traces.boards import no_waiting, plug_in, sabotage  # noqa: F401


@pytest.fixture
def desk(request, monkeypatch):
    monkeypatch.setattr(command, "_TOOLS", {"arm-none-eabi-gcc": ("--version", "firmware")})
    return request.getfixturevalue("plug_in")(*getattr(request, "param", ()))


def findings(**options):
    return {check.name: check for check in sharesmith.doctor(**options).checks}


@pytest.mark.usefixtures("no_waiting")
def test_the_tools_are_found_with_their_versions(cli):
    printed = cli("doctor", "--emulate", "--json")
    checks = {check["name"]: check for check in printed.json["checks"]}
    assert (printed.code, printed.json["passed"], printed.err) == (0, True, "")
    assert checks["yosys"]["detail"].startswith("Yosys 0.")
    assert "emulated Lite" in checks["scope"]["detail"]


@pytest.mark.usefixtures("no_waiting")
def test_a_missing_tool_comes_with_its_package(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    printed = cli("doctor", "--emulate")
    assert printed.code == 2
    assert "PROBLEM arm-none-eabi-gcc" in printed.out and "install gcc-arm-none-eabi" in printed.out
    assert "note    nextpnr-ice40" in printed.out and "note    cc" in printed.out
    for board in ("cw305", "cw312-ice40"):
        assert findings(board=board, emulate=True)["cc"].status == "problem"


@pytest.mark.parametrize("desk", [(board,) for board in BOARDS], indirect=True, ids=list(BOARDS))
def test_a_flashed_board_is_healthy_and_keeps_its_firmware(desk):
    sharesmith.flash(desk.design.directory, board=desk.board)
    for board in (None, desk.board):
        checks = findings(board=board)
        # Debian 13 has no package of it.
        del checks["cell library"]
        assert {check.status for check in checks.values()} == {"ok"}
    assert desk.chip.flash.data.startswith(desk.firmware.image)


def test_a_blank_target_is_a_note(desk):
    assert "before the first 'sharesmith flash'" in findings()["target"].detail


@pytest.mark.parametrize("desk", [("husky-sam4s",)], indirect=True)
def test_a_blank_sam4s_is_known_by_its_bootloader(desk):
    assert findings(board="husky-sam4s")["target"].status == "ok"
    wrong = findings(board="cw308-stm32f4")["target"]
    assert wrong.status == "problem" and "blank SAM4S answers, but cw308-stm32f4" in wrong.detail


def attached(*boards):
    pairs = [(board, None, scope) for board in boards for scope in BOARDS[board].scopes]
    return pytest.mark.parametrize(
        "desk", pairs, indirect=True, ids=lambda pair: "-".join(pair[::2])
    )


def programmed(desk):
    desk.chip.flash.write(desk.chip.flash.chip.flash_origin, desk.firmware.image)
    desk.chip.flash.is_bootable = True
    return bytes(desk.chip.flash.data)


@attached("husky-sam4s", "cwnano")
def test_no_board_name_makes_it_drive_the_boot_or_the_reset_line(desk):
    before, drive, driven = programmed(desk), desk.chip.drive, set()

    def watch(**pins):
        driven.update(line for line in ("reset", "boot") if pins[line])
        driven.update(() if pins["powered"] else ["power"])
        drive(**pins)

    desk.chip.drive = watch
    checks = [findings(board=board)["target"] for board in (None, *board_names())]
    assert not driven and desk.chip.flash.data == before
    assert checks[0].detail == "its firmware answers in SimpleSerial 2.1"


@pytest.mark.parametrize("desk", [("husky-sam4s",)], indirect=True)
def test_the_packages_own_look_at_an_stm32_erases_the_emulated_sam4s(desk):
    before, package = programmed(desk), load_package()
    with quietly(), pytest.raises(OSError, match="Could not detect STM32F"):
        package.program_target(package.scope(), package.programmers.STM32FProgrammer, "none.hex")
    assert desk.chip.flash.data == b"\xff" * len(before)


@pytest.mark.parametrize(
    ("desk", "command", "named"),
    [
        (("husky-sam4s",), ("flash", "--board"), "cwlite-stm32f3"),
        (("husky-sam4s", None, "Lite"), ("capture", "--live", "--target"), "cw308-stm32f4"),
        (("cwlite-stm32f3",), ("flash", "--board"), "husky-sam4s"),
    ],
    indirect=["desk"],
)
def test_flashing_the_wrong_family_erases_nothing(desk, command, named, cli):
    before, pulses = programmed(desk), []
    sabotage(
        time, "sleep", lambda sleep, s: (pulses.append(s * bool(desk.chip._boot_high)), sleep(s))
    )
    printed = cli(command[0], desk.design.directory, *command[1:], named)
    assert printed.code == 2 and "Check that this is the board that you have" in printed.err
    assert desk.chip.flash.data == before
    if desk.board == "husky-sam4s":
        assert 0 < sum(pulses) < 0.1


def test_no_board_is_a_problem_only_if_one_was_named(desk, cli):
    desk.bus.devices.clear()
    assert findings()["usb"].status == "note" and cli("doctor").code == 0
    printed = cli("doctor", "--board", "cwnano")
    assert printed.code == 2 and "PROBLEM usb" in printed.out and "Plug it in" in printed.out
    assert "Not checked: see usb first" in printed.out


def test_no_permission_is_always_a_problem(desk, monkeypatch):
    def refuse():
        raise usb1.USBErrorAccess

    monkeypatch.setattr(sys, "platform", "linux")
    desk.scope.getSerialNumber = refuse
    usb = findings()["usb"]
    assert usb.status == "problem" and "50-newae.rules" in usb.detail


def test_a_confused_scope_is_a_problem(desk):
    desk.scope.read_memory = lambda address, length: b""
    scope = findings()["scope"]
    assert scope.status == "problem" and "replug it" in scope.detail


def test_old_scope_firmware_is_a_note(desk):
    desk.scope._version = (0, 62, 0)
    assert "Upgrade it to 0.65" in findings()["scope"].detail


def test_the_package_is_optional(desk, monkeypatch):
    monkeypatch.setitem(sys.modules, "chipwhisperer", None)
    package = findings()["chipwhisperer"]
    assert package.status == "note" and "--no-deps chipwhisperer==6.0.0" in package.detail
    assert findings(board="cwnano")["chipwhisperer"].status == "problem"
