import sys

import pytest
import usb1

import sharesmith
from sharesmith._commands import doctor as command
from sharesmith._masked_c.firmware.boards import BOARDS
from support.boards import no_waiting, plug_in  # noqa: F401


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
        assert {check.status for check in findings(board=board).values()} == {"ok"}
    assert desk.chip.flash.data.startswith(desk.firmware.image)


def test_a_blank_target_is_a_note_and_a_wrong_one_a_problem(desk):
    assert "before the first 'sharesmith flash'" in findings()["target"].detail
    wrong = findings(board="cw308-stm32f4")["target"]
    assert wrong.status == "problem" and "the id 0x422" in wrong.detail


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
    assert package.status == "note" and "sharesmith[chipwhisperer]" in package.detail
    assert findings(board="cwnano")["chipwhisperer"].status == "problem"
