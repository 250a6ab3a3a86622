"""The firmware, seen through the package's own SimpleSerial reader and from inside the core."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from unicorn import arm_const

from sharesmith._masked_c.firmware.boards import RAM_ORIGIN
from sharesmith._masked_c.firmware.build import HARNESS_STACK_BYTES
from sharesmith._masked_c.firmware.replay import KEY_BYTES, chacha20_blocks
from sharesmith._traces.boards.devices.link import crc8
from sharesmith._traces.boards.package import load_package
from sharesmith._traces.campaign.fixed_vs_random import Campaign
from sharesmith._traces.emulated.core import Core
from sharesmith._traces.emulated.facts import BOARDS
from sharesmith._traces.emulated.wiring import Line
from support.traces.boards import COPY, firmware_for, gift, own_design, replay_inputs, sabotage

LINE = Line(230_400)
GOOD = bytes.fromhex("03650102eb00")


def core_of(board="cwlite-stm32f3", design=None, clock_hz=7.37e6):
    firmware = firmware_for(design or gift(), board)
    return Core(BOARDS[board], firmware.image, firmware, clock_hz), firmware


def frame(command, argument=0, data=b"", length=None, crc=None):
    """Encode with the package's code, which shares nothing with the firmware's."""
    port = load_package().targets.SimpleSerial2()
    body = [ord(command), argument, len(data) if length is None else length, *data]
    return bytes(port._stuff_data([0, *body, port._calc_crc(body) if crc is None else crc, 0]))


def status_of(answer):
    status = bytearray(answer[-6:])
    load_package().targets.SimpleSerial2()._unstuff_data(status)
    assert status[1:3] == b"e\x01"
    return status[3]


def test_published_bytes():
    assert crc8(b"123456789") == 0xC3
    assert core_of()[0].exchange(bytes.fromhex("027601027900"), LINE).endswith(GOOD)


def test_the_packages_own_reader_understands_the_firmware(plug_in):
    plug_in().open()
    package = load_package()
    scope = package.scope()
    target = package.target(scope, package.targets.SimpleSerial2)
    target.send_cmd("v", 0, [])
    reply = target.simpleserial_read_witherrors("r", 1)
    assert reply["valid"] and reply["payload"] == b"\x03"
    assert b"".join(entry["cmd"] for entry in target.get_simpleserial_commands()) == b"vwisblgo"


def test_bad_requests_get_their_status():
    core, _ = core_of()
    cases = [
        (frame("?"), 1),
        (frame("o", 3), 1),
        (frame("v", crc=1), 2),
        (frame("v", length=1), 4),
        (frame("s", data=b"short"), 4),
        (frame("l", data=b"\xff" * 8), 4),
        (b"\x09abc\x00", 5),
        (frame("b", 1, bytes(4)), 0x10),
    ]
    assert [status_of(core.exchange(request, LINE)) for request, _ in cases] == [
        status for _, status in cases
    ]
    assert core.exchange(b"\0\0", LINE) == b""


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.binary(max_size=600))
def test_two_zeros_resynchronise_after_any_noise(noise):
    core, _ = core_of("cwnano")
    core.exchange(noise + b"\0\0", LINE)
    assert core.exchange(frame("v"), LINE).endswith(GOOD)


@pytest.mark.parametrize("board", ["cwnano", "cw308-stm32f4", "husky-sam4s"])
def test_the_uart_needs_the_scopes_clock_and_the_right_rate(board):
    assert core_of(board)[0].exchange(frame("v"), LINE).endswith(GOOD)
    assert core_of(board)[0].exchange(frame("v"), Line(38_400)) == b""
    assert core_of(board, clock_hz=10e6)[0].exchange(frame("v"), LINE) == b""


def watch(core, look):
    """Collect what `look` sees at each rising edge."""
    seen = []
    sabotage(
        core,
        "set_trigger",
        lambda original, high: (seen.append(look()), original(high)),
        where=lambda high: high,
    )
    return seen


@pytest.mark.parametrize("board", ["cwnano", "cwlite-stm32f3"])
@pytest.mark.parametrize("masks", [True, False])
def test_the_host_replays_every_share_and_fresh_word(board, masks):
    core, firmware = core_of(board, own_design(COPY, 23))
    key = Campaign(0, True, 1).generator(0).bytes(KEY_BYTES)
    seen = watch(core, lambda: core.cpu.mem_read(firmware.symbols["sharesmith_inputs"], 4 * 35))
    core.exchange(frame("s", data=key + bytes([6, masks])) + frame("b", 20, bytes(4)), LINE)
    words = np.frombuffer(b"".join(seen), "<u4").reshape(20, 35)

    _, shares = replay_inputs(key, 20, firmware.harness.call.input("x"), fixed=6, masks=masks)
    nonces = np.array([[19, 0, 0]] * 3, np.uint32)
    stream = chacha20_blocks(key, np.arange(3, dtype=np.uint32), nonces).ravel()
    assert (words[:, :12] == shares.reshape(20, 12)).all()
    assert (words[19, 12:] == stream[13:36] * masks).all()


@pytest.mark.parametrize("board", ["cwnano", "cwlite-stm32f3", "husky-sam4s"])
def test_both_classes_take_one_path_and_meet_a_clean_core(board):
    import unicorn

    core, firmware = core_of(board)
    cpu, symbols, paths = core.cpu, firmware.symbols, [[]]
    cpu.hook_add(unicorn.UC_HOOK_BLOCK, lambda cpu, address, size, _: paths[-1].append(address))
    registers = [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(13)]

    def look():
        paths.append([])
        depth = symbols["sharesmith_design_stack"]
        stack = cpu.mem_read(cpu.reg_read(arm_const.UC_ARM_REG_SP) - depth, depth)
        outputs = cpu.mem_read(symbols["sharesmith_outputs"], 48)
        return cpu.reg_read_batch(registers), any(stack + outputs)

    seen = watch(core, look)
    core.exchange(frame("s", data=bytes(32) + b"\x05\x01") + frame("b", 8, bytes(4)), LINE)
    coins, _ = replay_inputs(bytes(32), 8, firmware.harness.call.input("x"), fixed=5, masks=True)
    assert set(coins[1:]) == {0, 1}
    assert len({tuple(path) for path in paths[1:-1]}) == 1
    assert set(seen) == {(seen[0][0], False)} and len(seen) == 8


@pytest.mark.parametrize("board", ["cwnano", "cwlite-stm32f3"])
def test_the_firmware_stays_within_the_ram_that_was_counted(board):
    core, firmware = core_of(board)
    core.exchange(frame("s", data=bytes(34)) + frame("b", 2, bytes(4)) + frame("g"), LINE)
    start, top = firmware.symbols["sharesmith_bss_end"], RAM_ORIGIN + firmware.board.chip.ram_bytes
    used = len(core.cpu.mem_read(start, top - start).lstrip(b"\x5a"))
    assert 0 < used <= HARNESS_STACK_BYTES + firmware.symbols["sharesmith_design_stack"]
