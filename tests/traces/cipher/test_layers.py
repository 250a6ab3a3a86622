from dataclasses import replace

from sharesmith._share_gen.cipher.model import make_request
from sharesmith._share_gen.cipher.recording.record import trace
from sharesmith._share_gen.ciphers import built_in
from sharesmith._traces.campaign.layers import place_window

BYTES = (b"\0", b"\x5a", b"\xc3")


def place(name, varied, *, operation="encrypt", final=False, rounds=3, plain_key=False):
    cipher = built_in()[name]
    blank = make_request(cipher, operation, 0, cipher.block_bytes)
    requests = {
        name: [replace(blank, **{name: byte * len(getattr(blank, name))}) for byte in BYTES]
        for name in varied.split()
    }
    options = {"plain_key": plain_key, "final": final, "rounds": rounds}
    return place_window(trace(cipher), requests, **options)


def test_ascon_s_windows_lie_where_its_specification_says():
    # A whole block takes 12 rounds of initialisation, 6 for the block, and 12 of finalisation.
    assert place("ascon-128", "key").shown == range(3)
    assert place("ascon-128", "message").shown == range(12, 15)
    both = place("ascon-128", "key message")
    assert (both.shown, both.judged) == (range(15), range(3))
    assert place("ascon-128", "key", final=True, rounds=2).shown == range(28, 30)
    # Three ANDs of 32-bit words and five within a word compare 128 bits.
    assert place("ascon-128", "key", operation="decrypt", final=True).shown == range(27, 38)


def test_a_key_schedule_that_runs_ahead_counts_only_where_it_is_masked():
    options = {"operation": "decrypt", "rounds": 99}
    shared, plain = (place("present-80", "message", plain_key=flag, **options) for flag in (0, 1))
    assert (shared.judged, shared.rounds) == (range(31, 62), 31)
    assert (plain.judged, plain.rounds) == (range(31), 31)


def test_the_window_starts_at_the_load_and_the_control_where_the_data_arrives():
    # Saturnin takes the block, enciphers a counter in 20 rounds, and only then absorbs it.
    found = place("saturnin-ctr-cascade", "message")
    assert (found.shown, found.judged) == (range(40, 63), range(60, 63))


def test_the_finalisation_ends_at_the_tag_even_if_ciphertext_follows():
    found = place("sundae-gift-96", "key", final=True)
    assert (found.shown, len(found.layers)) == (range(117, 120), 160)
