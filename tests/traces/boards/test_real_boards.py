"""The drivers against what real boards are like: their chips, their delays and their faults."""

import threading
import time
from dataclasses import replace

import pytest

import sharesmith
from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._traces.boards import scope
from sharesmith._traces.boards.devices import programmers
from sharesmith._traces.boards.errors import BoardError
from sharesmith._traces.campaign.fixed_vs_random import Campaign
from sharesmith._traces.emulated import facts
from sharesmith._traces.emulated.clock import Stopwatch, emulated_time
from support.traces.boards import COPY, own_design, sabotage

KIB = 1024
BIG_CODE = COPY + 'static const char t[17000] = {1}; __asm__ volatile("" :: "r"(t));'
BIG_DATA = COPY + "static volatile char cells[4200]; cells[7] = 0;"
F030X6 = replace(facts.STM32F030, flash_bytes=32 * KIB)
F04X4 = replace(facts.STM32F04, flash_bytes=16 * KIB)
SECRETIVE = replace(facts.STM32F04, flash_size_address=None)


def flash(desk):
    return sharesmith.flash(desk.design.directory, board=desk.board)


def test_every_board_has_facts():
    assert list(facts.BOARDS) == list(BOARDS)


@pytest.mark.parametrize(
    ("board", "chip", "body"),
    [
        ("cwnano", facts.STM32F04, COPY),
        ("cwnano", facts.STM32F030, COPY),
        ("cwnano", SECRETIVE, COPY),
        ("cwnano", facts.STM32F04, BIG_CODE),
        ("cwnano", F030X6, BIG_CODE),
        ("cwnano", F04X4, BIG_DATA),
        ("husky-sam4s", replace(facts.SAM4S2A, identifier=0x289B_07E0), COPY),
        ("husky-sam4s", replace(facts.SAM4S2A, identifier=0x28AB_07E1), COPY),
    ],
)
def test_each_chip_of_a_board_runs_what_it_has_room_for(board, chip, body, plug_in):
    assert flash(plug_in(board, own_design(body), chip=chip)).passed


@pytest.mark.parametrize(
    ("chip", "body", "message"),
    [
        (facts.STM32F030, BIG_CODE, "of flash, but this cwnano has an STM32F030x4, with 16,384"),
        (F04X4, BIG_CODE, "of flash, but this cwnano has an STM32F04xx4, with 16,384"),
        (SECRETIVE, BIG_CODE, "of flash, but this cwnano has an STM32F04xx4, with 16,384"),
        (facts.STM32F030, BIG_DATA, "of RAM, but this cwnano has an STM32F030x4, with 4,096"),
        (replace(facts.STM32F04, identifier=0x448), COPY, "id 0x448, .* has 0x444 or 0x445"),
    ],
)
def test_a_chip_that_will_not_do_is_not_erased(chip, body, message, plug_in):
    desk = plug_in("cwnano", own_design(body), chip=chip)
    desk.chip.flash.data[:4] = b"mine"
    with pytest.raises(BoardError, match=message):
        flash(desk)
    assert desk.chip.flash.data[:4] == b"mine"


def test_a_wrong_id_in_the_driver_shows_against_the_emulated_board(monkeypatch):
    nano = BOARDS["cwnano"]
    monkeypatch.setitem(BOARDS, "cwnano", replace(nano, chips=nano.chips[:1]))
    with pytest.raises(BoardError, match="has the id 0x445"):
        sharesmith.flash(own_design().directory, board="cwnano", emulate=True)


@pytest.mark.parametrize(
    ("board", "module", "name", "seconds", "message"),
    [
        ("husky-sam4s", programmers, "_SAM4S_RESET_SECONDS", 0.05, "did not answer"),
        ("husky-sam4s", scope, "_POWER_SECONDS", 0.1, "still starts its bootloader"),
        ("cwnano", scope, "_RESET_SECONDS", 0.005, "reaching the bootloader failed"),
    ],
)
def test_a_driver_that_waits_too_little_fails(
    board, module, name, seconds, message, plug_in, monkeypatch
):
    monkeypatch.setattr(module, name, seconds)
    with pytest.raises(BoardError, match=message):
        flash(plug_in(board, own_design()))


def test_a_chip_that_starts_more_slowly_than_the_driver_waits_stays_silent(plug_in):
    slow = replace(facts.STM32F303, delays=facts.Delays(reset=0.01, boot=0.5))
    with pytest.raises(BoardError, match=r"Starting the flashed target failed .* did not answer"):
        flash(plug_in(design=own_design(), chip=slow))


@pytest.mark.parametrize("garbled", [0, 2])
def test_a_sam4s_gets_further_attempts(garbled, plug_in):
    desk = plug_in("husky-sam4s", own_design(), chip=replace(facts.SAM4S2A, garbled_ids=garbled))
    assert flash(desk).passed and not desk.chip.flash.ids_to_garble


def test_a_sam4s_that_always_garbles_is_reported_and_left_powered(plug_in):
    desk = plug_in("husky-sam4s", own_design(), chip=replace(facts.SAM4S2A, garbled_ids=9))
    with pytest.raises(BoardError, match=r"reaching the bootloader failed .*30303020"):
        flash(desk)
    assert desk.chip.flash.ids_to_garble == 6 and not desk.chip._unpowered


def test_a_sam4s_with_its_own_supply_is_told_apart(plug_in):
    desk = plug_in("husky-sam4s", own_design())
    drive = desk.chip.drive
    desk.chip.drive = lambda **pins: drive(**{**pins, "powered": True})
    with pytest.raises(BoardError, match="power it from the scope"):
        flash(desk)


@pytest.mark.parametrize("scope_name", ["Husky", "Lite", "Pro"])
def test_a_sam4s_that_falls_into_its_bootloader_in_a_capture_is_power_cycled(scope_name, plug_in):
    desk = plug_in("husky-sam4s", own_design(), scope_name)
    target, campaign = desk.open(gain=25), Campaign(0, True, 1)
    clean = target.capture_block(campaign, 0, 3)
    desk.chip.flash.awaits_power_cycle = True
    desk.press_reset()
    batch = target.capture_block(campaign, 0, 3)
    assert batch.data["retries"][0] == 2 and (batch.traces == clean.traces).all()


def test_a_long_pulse_on_the_boot_line_erases_a_sam4s_that_was_taken_for_an_stm32(
    plug_in, monkeypatch
):
    desk = plug_in("husky-sam4s", own_design())
    erased = sabotage(desk.chip.flash, "erase", lambda erase: erase())
    for seconds, is_erased in ((scope._BOOT_SECONDS, False), (0.2, True)):
        monkeypatch.setattr(scope, "_BOOT_SECONDS", seconds)
        with pytest.raises(BoardError, match="reaching the bootloader failed"):
            sharesmith.flash(desk.design.directory, board="cwlite-stm32f3")
        assert bool(erased) == is_erased


def test_only_the_host_thread_skips_its_sleeps():
    real, watch, start = time.sleep, Stopwatch(), time.monotonic()
    with emulated_time():
        time.sleep(1000)
        other = threading.Thread(target=time.sleep, args=(0.02,))
        other.start()
        other.join()
    assert watch.seconds == 1000 and 0.02 <= time.monotonic() - start < 100
    assert time.sleep is real


def test_the_emulated_nano_has_the_level_of_a_real_one(plug_in):
    traces = plug_in("cwnano").open().capture_block(Campaign(0, True, 1), 0, 50).traces
    assert 62 < traces.mean() < 78 and 16 < traces.min() < 32
