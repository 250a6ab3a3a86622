import dataclasses
import re

import numpy as np
import pytest

from sharesmith._base.errors import InputError
from sharesmith._masked_c.firmware.boards import BOARDS, RAM_ORIGIN
from sharesmith._masked_c.firmware.replay import chacha20_blocks, digest
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.lift import lift
from sharesmith._masked_c.setup.sbox import Signature
from support.code.cortex import build_elf
from support.traces.boards import (
    COPY,
    build_sbox_firmware,
    firmware_for,
    gift,
    own_design,
    replay_inputs,
)


@pytest.mark.parametrize("board", BOARDS)
def test_builds_without_a_warning_and_starts_with_a_vector_table(board):
    firmware, chip = firmware_for(gift(), board), BOARDS[board].chip
    stack, reset = np.frombuffer(firmware.image[:8], "<u4")
    assert firmware.warnings == ""
    assert stack == RAM_ORIGIN + chip.ram_bytes
    assert reset & 1 and 0 < reset - chip.flash_origin < len(firmware.image)


def test_a_warning_would_be_seen():
    assert "unused" in firmware_for(own_design(COPY + " int idle;"), "cwnano").warnings


def test_the_image_does_not_depend_on_the_folder(tmp_path):
    again = build_sbox_firmware(gift(), "cwnano", tmp_path)
    assert again.image == firmware_for(gift(), "cwnano").image


@pytest.mark.parametrize("board", ["cwnano", "cwlite-stm32f3"])
def test_the_firmware_holds_the_code_that_verify_checks(board, tmp_path):
    elf = build_elf(gift(), tmp_path, core=BOARDS[board].chip.core, check=False)
    alone, linked = lift(Image(elf), Signature.of(gift()).call), firmware_for(gift(), board).run
    assert np.array_equal(linked.trace.transitions[:, :2], alone.trace.transitions[:, :2])
    assert firmware_for(gift(), board).symbols["sharesmith_design_stack"] >= alone.stack_bytes


@pytest.mark.parametrize(
    ("memory", "limit", "extra"),
    [
        ("flash", "32,768", "static const char t[40000] = {1}; y[0][0] ^= t[x[0][0] & 8191];"),
        ("RAM", "6,144", "static volatile char cells[7000]; cells[7] = 0;"),
        ("RAM", "6,144", "volatile char stack[5950]; stack[0] = 0;"),
    ],
)
def test_too_large_a_design_is_refused_with_both_sizes(memory, limit, extra, tmp_path):
    with pytest.raises(InputError, match=f"bytes of {memory}, but cwnano has {limit}") as refusal:
        build_sbox_firmware(own_design(COPY + extra), "cwnano", tmp_path)
    needed = re.search(r"needs ([\d,]+)", str(refusal.value))[1]
    assert int(needed.replace(",", "")) > int(limit.replace(",", ""))


def test_a_design_without_c_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no C"):
        build_sbox_firmware(dataclasses.replace(own_design(), c=()), "cwnano", tmp_path)


def test_chacha20_gives_the_block_of_rfc_8439():
    nonce = np.array([[0x09000000, 0x4A000000, 0]], np.uint32)
    block = chacha20_blocks(bytes(range(32)), np.array([1], np.uint32), nonce)
    assert block.astype("<u4").tobytes().hex() == (
        "10f1e7e4d13b5915500fdd1fa32071c4c7d1f4c733c068030422aa9ac3d46c4e"
        "d2826446079faa0914c2d705d98b02a2b5129cd1de164eb9cbd083e8a2503c4e"
    )


def test_replayed_classes_are_fair_and_only_the_fixed_one_is_fixed():
    x = Signature("f", 3, 4, 4).call.input("x")
    coins, shares = replay_inputs(bytes(32), 4000, x, fixed=9, masks=True)
    values = np.bitwise_xor.reduce(shares, axis=1)
    assert abs(coins[:2000].mean() - 0.5) < 0.04 and abs(coins[2000:].mean() - 0.5) < 0.04
    assert (values[coins == 0] == [0xFFFFFFFF, 0, 0, 0xFFFFFFFF]).all()
    assert len(np.unique(values[coins == 1])) > 7900 * coins.mean() * 2
    for share in range(3):
        bits = np.unpackbits(shares[coins == 0, share].copy().view(np.uint8))
        assert abs(bits.mean() - 0.5) < 0.005


def test_the_digest_is_linear_and_sees_every_single_bit(rng):
    a, b = rng.integers(1 << 32, size=(2, 12), dtype=np.uint32)
    assert digest(a) ^ digest(b) == digest(a ^ b)
    flips = np.eye(12, dtype=np.uint32)[:, None] << np.arange(32, dtype=np.uint32)[:, None]
    assert all(digest(flip) for flip in flips.reshape(-1, 12))
