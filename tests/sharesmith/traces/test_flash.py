import dataclasses
import sys

import pytest
import usb1

import sharesmith
from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._traces.boards.usb import UDEV_RULE
from sharesmith._traces.emulated.bootloaders import StBootloader
from sharesmith._traces.emulated.scopes import emulated_scope
from support.traces.boards import COPY, gift, no_waiting, own_design, plug_in, sabotage  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_waiting")


@pytest.fixture
def desk(request):
    return request.getfixturevalue("plug_in")(*getattr(request, "param", ()))


def flash(cli, desk, *flags):
    return cli("flash", desk.design.directory, "--board", desk.board, *flags)


def assert_one_line(printed, *phrases):
    assert (printed.code, printed.out, printed.err.count("\n")) == (2, "", 1)
    for phrase in phrases:
        assert phrase in printed.err


def assert_let_go(desk):
    assert not desk.scope.line.even_parity
    assert desk.chip.running is None and not desk.chip._boots_from_rom


@pytest.mark.parametrize("desk", [(board,) for board in BOARDS], indirect=True, ids=list(BOARDS))
def test_the_image_arrives_in_the_flash(desk, cli):
    printed = flash(cli, desk, "--json")
    assert (printed.code, printed.err) == (0, "")
    assert printed.json["passed"] and printed.json["emulated"]
    assert printed.json["firmware_sha256"] == desk.firmware.sha256
    assert desk.chip.flash.data.rstrip(b"\xff") == desk.firmware.image.rstrip(b"\xff")


def test_an_image_past_64_kib_keeps_its_addresses(request):
    body = COPY + 'static const char t[70000] = {[69999] = 7}; __asm__ volatile("" :: "r"(t));'
    desk = request.getfixturevalue("plug_in")("cw308-stm32f4", own_design(body))
    assert sharesmith.flash(desk.design.directory, board=desk.board).firmware_bytes > 70_000
    assert desk.chip.flash.data.startswith(desk.firmware.image)


def test_emulate_says_so_and_puts_the_real_bus_back():
    real = usb1.USBContext
    assert "to an emulated cwnano" in str(
        sharesmith.flash(gift().directory, board="cwnano", emulate=True)
    )
    assert usb1.USBContext is real


def test_a_wrong_answer_is_a_failed_check(cli):
    design = own_design(COPY + " y[1][2] ^= (x[0][0] ^ x[1][0] ^ x[2][0]);")
    printed = cli("flash", design.directory, "--board", "cwnano", "--emulate")
    assert printed.code == 1
    assert "own maps 0x1 to 0x5, but the table says 0x1" in printed.out


def test_firmware_that_crashes_is_reported(cli):
    design = own_design(COPY + " if (x[0][0]) __builtin_trap();")
    printed = cli("flash", design.directory, "--board", "cwnano", "--emulate")
    assert_one_line(printed, "The known-answer test failed", "the target did not answer")


def test_an_unknown_board_gets_a_suggestion(cli):
    assert_one_line(cli("flash", gift().directory, "--board", "cwnanno"), "Did you mean 'cwnano'")


def test_no_board_is_one_helpful_line(desk, cli, tmp_path):
    desk.bus.devices.clear()
    capture = cli("capture", gift().directory, "--target", desk.board, "-o", tmp_path / "store")
    for printed in (flash(cli, desk), capture):
        assert_one_line(printed, "No ChipWhisperer", "Plug it in", "--emulate")
    assert not (tmp_path / "store").exists()


def test_a_missing_libusb_is_named(desk, cli):
    def load_library():
        raise OSError("libusb-1.0.so: cannot open shared object file")

    desk.bus.open = load_library
    assert_one_line(flash(cli, desk), "libusb-1.0 is missing", "apt-get install")


def test_a_missing_package_is_named(desk, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "chipwhisperer", None)
    assert_one_line(flash(cli, desk), "pip install '.[boards]'", "--no-deps chipwhisperer")


@pytest.mark.parametrize(
    ("error", "phrases"),
    [
        (usb1.USBErrorAccess, ["no permission", UDEV_RULE, "groupadd --system", "replug"]),
        (usb1.USBErrorBusy, ["cannot be opened", "Close the notebook"]),
    ],
)
def test_forbidden_and_busy_are_told_apart(error, phrases, desk, cli, monkeypatch):
    def refuse():
        raise error

    monkeypatch.setattr(sys, "platform", "linux")
    desk.scope.getSerialNumber = refuse
    assert_one_line(flash(cli, desk), "Lite is plugged in", *phrases)


def test_several_scopes_need_a_serial_number(desk, cli):
    desk.bus.devices += [emulated_scope("Husky", None), emulated_scope("Nano", None)]
    assert_one_line(flash(cli, desk), "Lite EMULATED-ACE2, Husky EMULATED-ACE5.", "--serial")
    assert_one_line(flash(cli, desk, "--serial", "7"), "serial number '7'", "EMULATED-ACE2")
    assert flash(cli, desk, "--serial", "emulated-ace2").code == 0


def test_the_wrong_scope_is_named(desk, cli):
    printed = cli("flash", gift().directory, "--board", "cwnano")
    assert_one_line(printed, "needs a ChipWhisperer Nano", "plugged in is: Lite")


def test_the_wrong_chip_is_not_erased(desk, cli):
    desk.chip.flash.data[:4] = b"mine"
    printed = cli("flash", gift().directory, "--board", "cw308-stm32f4")
    assert_one_line(printed, "the id 0x422", "STM32F405/415 of cw308-stm32f4 has 0x413")
    assert desk.chip.flash.data[:4] == b"mine"
    assert_let_go(desk)


@pytest.mark.parametrize("desk", [("cwlite-stm32f3",), ("husky-sam4s",)], indirect=True)
def test_a_dead_target_is_reported(desk, cli):
    desk.chip.exchange = lambda data, line: b""
    assert_one_line(flash(cli, desk), "reaching the bootloader failed", "20-pin cable")
    assert_let_go(desk)


def test_a_target_without_a_clock_is_reported(desk, cli):
    drive = desk.chip.drive
    desk.chip.drive = lambda **pins: drive(**{**pins, "clock_hz": 0})
    assert_one_line(flash(cli, desk), "Starting the flashed target failed", "its clock")


def test_protected_flash_is_named_and_left_alone(desk, cli, monkeypatch):
    asked = []
    monkeypatch.setattr(
        StBootloader, "accepts", lambda _, command: asked.append(command) or command <= 2
    )
    assert_one_line(flash(cli, desk), "erasing failed", "protected", "never lifts protection")
    assert set(asked) == {0x00, 0x02, 0x44}
    assert_let_go(desk)


def withhold_write_acknowledgements(desk, when):
    writes = sabotage(desk.chip.flash, "write", lambda original, *arguments: None, when)

    def exchange(original, data, line):
        before = len(writes)
        answer = original(data, line)
        return b"" if len(writes) > before else answer

    sabotage(desk.chip, "exchange", exchange)
    return writes


@pytest.mark.parametrize("lost", [1, 3])
def test_a_few_unacknowledged_writes_are_repeated(lost, desk, cli):
    writes = withhold_write_acknowledgements(desk, lambda call: call < lost)
    assert flash(cli, desk).code == 0
    assert len(writes) == lost and desk.chip.flash.data.startswith(desk.firmware.image)


def test_nothing_is_captured_after_a_failed_write(desk, cli, tmp_path):
    writes = withhold_write_acknowledgements(desk, lambda call: True)
    printed = cli("capture", gift().directory, "--target", desk.board, "-o", tmp_path / "store")
    assert_one_line(printed, "writing failed (no acknowledgement)", "left erased")
    assert len(writes) < 12 and not (tmp_path / "store").exists()
    assert_let_go(desk)


def test_reads_that_return_nothing_are_no_verification(desk, cli):
    desk.chip.flash.read = lambda address, length: b""
    assert_one_line(flash(cli, desk), "what was read back is not the image")


@pytest.mark.parametrize("desk", [("cwnano",), ("husky-sam4s",)], indirect=True)
def test_a_stuck_bit_is_found(desk, cli):
    sabotage(desk.chip.flash, "write", lambda write, at, data: write(at, bytes(4) + data[4:]))
    assert_one_line(flash(cli, desk), "writing failed", "Verify")


def test_another_firmware_is_noticed(desk, cli, monkeypatch):
    from sharesmith._traces.boards.devices import microcontroller

    symbols = {**desk.firmware.symbols, "sharesmith_build_id": 1}
    other = dataclasses.replace(desk.firmware, symbols=symbols)
    monkeypatch.setattr(microcontroller, "build_firmware", lambda *_: other)
    assert_one_line(flash(cli, desk), "runs another firmware")
