import hashlib
from dataclasses import replace
from functools import cache, partial

import pytest

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.emit.interfaces.paper import Paper
from sharesmith._share_gen.cipher.masking import mask
from sharesmith._share_gen.cipher.model import Model, RecallingModel, Request
from sharesmith._share_gen.cipher.program import Call, Refresh, walk
from sharesmith._share_gen.cipher.recording.record import trace
from sharesmith._share_gen.ciphers import (
    aes,
    ascon,
    built_in,
    forkae,
    gift,
    lotus_locus,
    pyjamask,
    saturnin,
    skinny,
)
from sharesmith._share_gen.known_answers.cases import checks_of, spread
from sharesmith.cipher import aes_round_step, concat, permutation, state
from support.known_answers import AEADS, NAMES, published, typed_in, vectors_in

# SHA-256 of what rweather/lightweight-crypto (fa4ec9a) makes of the input in the test below.
LONG_ANSWERS = {
    "ace-ae-128": "0b6dcaff4687240f140375a7",
    "ascon-128": "c4be3357a36813948eb4d31b",
    "gift-cofb": "dacb0788e37537765e9cf27c",
    "hyena-v1": "aa9a868a446ef8451c731455",
    "hyena-v2": "94643a29d16853ea32326f37",
    "locus": "aef21bc1bd05c4e72dd35ab5",
    "lotus": "b56a7ce0e30ec1d34c35708c",
    "paef-forkskinny-128-288": "799dd8d7ce45d5b7637b2c9e",
    "pyjamask-128": "e29c95266394b5011a60a8c2",
    "romulus-n1": "a15becb733b315caad7d834c",
    "saturnin-ctr-cascade": "72edb0190223bc950637dbff",
    "skinny-aead-m1": "03e811e5179588d13c9e7ecb",
    "sundae-gift-0": "3aeae2ce06c607990ca00b14",
    "sundae-gift-96": "43edca439e8917073c2cd701",
}
# For 16 bytes of associated data and 128 of message: Caforio, Balli and Banik's counts, except
# that their Saturnin makes two more calls. SUNDAE-GIFT-96's nonce costs it one.
CALLS = {
    "gift-cofb": 10,
    "sundae-gift-0": 18,
    "sundae-gift-96": 19,
    "hyena-v1": 10,
    "hyena-v2": 10,
    "lotus": 37,
    "locus": 37,
    "skinny-aead-m1": 10,
    "romulus-n1": 9,
    "paef-forkskinny-128-288": 9,
    "pyjamask-128": 12,
    "saturnin-ctr-cascade": 11,
}


@cache
def model_of(name, paper=False):
    return Model(trace(built_in()[name], Paper.variant if paper else None, compact=paper))


def check(name, case):
    cipher = built_in()[name]
    for title, request, expected in checks_of(case, cipher, list(cipher.operations)):
        assert model_of(name).run(request) == expected, (case.count, title)


def request_for(name, ad_bytes, message_bytes):
    cipher = built_in()[name]
    sizes = {
        "message": message_bytes,
        "key": cipher.key_bytes,
        "nonce": cipher.nonce_bytes,
        "ad": ad_bytes,
    }
    return Request("encrypt", *(hashlib.shake_128(k.encode()).digest(n) for k, n in sizes.items()))


@pytest.mark.parametrize("name", NAMES)
def test_typed_in_answers(name):
    for case in typed_in(name):
        check(name, case)


@pytest.mark.parametrize("name", NAMES)
def test_a_spread_of_the_published_answers(name, shared):
    cases = published(name, shared)
    assert {case.response for case in typed_in(name)} <= {case.response for case in cases}
    for case in spread(cases, 8, built_in()[name].block_bytes):
        check(name, case)


@pytest.mark.parametrize("name", LONG_ANSWERS)
def test_a_long_input_matches_another_implementation(name):
    response = model_of(name).run(request_for(name, 165, 1100))
    at = built_in()[name].tag_offset(1100)
    sealed = response.output[:at] + response.tag + response.output[at:]
    assert hashlib.sha256(sealed).hexdigest().startswith(LONG_ANSWERS[name])


@pytest.mark.parametrize("name", AEADS)
def test_a_round_trip_and_what_the_tag_covers(name, rng):
    request = request_for(name, *map(int, rng.integers(70, 150, 2)))
    model = model_of(name)
    response = model.run(request)
    back = replace(request, operation="decrypt", message=response.output, tag=response.tag)
    assert model.run(back).output == request.message
    for part in ("message", "ad", *["nonce"] * bool(request.nonce)):
        data = bytearray(getattr(back, part))
        data[rng.integers(len(data))] ^= 1 << int(rng.integers(8))
        assert not model.run(replace(back, **{part: bytes(data)})).accepted, part


@pytest.mark.parametrize("name", ["sundae-gift-96", "lotus"])
def test_every_length_where_a_block_is_taken_in_two_parts(name, shared):
    for case in published(name, shared):
        if len(case.request.ad) == len(case.request.message) <= 21:
            assert model_of(name).run(case.request) == case.response


@pytest.mark.long
def test_paef_refuses_a_block_whose_padding_alone_is_wrong():
    name = "paef-forkskinny-128-288"
    request = request_for(name, 16, 20)
    for tail, accepted in [(b"\x80", True), (b"\x81", False), (b"\x80\0\0\x01", False)]:
        sealed = Model(trace(replace(built_in()[name], padding=lambda n, t=tail: t[: 16 - n]))).run(
            request
        )
        back = replace(request, operation="decrypt", message=sealed.output, tag=sealed.tag)
        assert model_of(name).run(back).accepted == accepted


def test_aegis_refuses_the_forgeries_of_its_specification(shared):
    forgeries = [vector for vector in vectors_in(shared, "aegis-128l") if "error" in vector]
    assert len(forgeries) == 4
    for vector in forgeries:
        parts = (bytes.fromhex(vector[key]) for key in ("ct", "key", "nonce", "ad", "tag128"))
        assert not model_of("aegis-128l").run(Request("decrypt", *parts)).accepted


def test_the_aes_round_step_over_several_steps(shared):
    for vector in vectors_in(shared, "jean-nikolic-fig11")["vectors"]:
        words, message = bytes.fromhex(vector["state_in"]), bytes.fromhex(vector["message"])
        for start in range(0, len(message), 48):
            request = Request("permute", words + message[start : start + 48])
            words = model_of("jean-nikolic-fig11").run(request).output
        assert words.hex() == vector["state_out"]


def test_the_aes_round_family_holds_the_update_of_aegis(shared):
    vector, ring = vectors_in(shared, "aegis-128l")[0], range(8)
    message = [0, None, None, None, 1, None, None, None]
    step = aes_round_step("step", words=8, aes_rounds=ring, feed_forward=ring, message=message)
    given = "".join(vector[f"S{k}"] for k in ring) + vector["M0"] + vector["M1"]
    output = Model(trace(step)).run(Request("permute", bytes.fromhex(given))).output
    assert output.hex() == "".join(vector[f"S{k}_2"] for k in ring)


@pytest.mark.parametrize(
    "change", [{"message": [0]}, {"message": [0, 2]}, {"aes_rounds": []}, {"feed_forward": [2]}]
)
def test_the_aes_round_family_refuses_a_wrong_wiring(change):
    wiring = {"words": 2, "aes_rounds": [1], "feed_forward": [], "message": [0, None]}
    with pytest.raises(InputError):
        aes_round_step("step", **wiring | change)


def sliced_gift(vector, block, key):
    x = state("x", 128)
    gift.sliced_bytes(x).set(block)
    gift.encipher(x, key.reversed(8))
    return gift.sliced_bytes(x)


def little_endian_gift(vector, block, key):
    x = state("x", 128)
    x.set(block)
    gift.encipher(x, key)
    return x


def twegift(vector, block, key):
    mode = lotus_locus.Mode()
    concat(mode.x, mode.k).set(concat(block, key))
    mode.encipher(vector["tweak"])
    return mode.x


def forkskinny(vector, block, key):
    cipher, right = skinny.Skinny(fork=True), state("right", 128)
    cipher.x.set(block)
    cipher.load(*key.split(128))
    forkae.fork(cipher, right)
    return concat(cipher.x, right)


def pyjamask_block(vector, block, key):
    x = state("x", 128)
    x.set(block.reversed(8))
    pyjamask.encipher(x, key.reversed(8))
    return x.reversed(8)


def saturnin_block(vector, block, key):
    x = state("x", 256)
    x.set(block)
    saturnin.encipher("saturnin", x, key, vector["domain"])
    return x


def aes_round(vector, block, key):
    x = state("x", 128)
    x.set(block)
    aes.keyless_round(x)
    return x ^ key


def ascon_rounds(vector, block, key):
    ascon.big_endian().set(block)
    ascon.permute(vector["rounds"])
    return ascon.big_endian()


INNER = {
    "giftb-128": sliced_gift,
    "gift-128-le": little_endian_gift,
    "twegift-64": twegift,
    "forkskinny-128-384": forkskinny,
    "pyjamask-128": pyjamask_block,
    "saturnin": saturnin_block,
    "aes-round": aes_round,
    "ascon-permutation": ascon_rounds,
}


@pytest.mark.parametrize("name", INNER)
def test_the_primitives_inside_the_modes(name, shared):
    def joined(vector, *keys):
        return bytes.fromhex("".join(vector.get(key, "") for key in keys))

    def describe(vector, width, op):
        op.send(INNER[name](vector, op.block[:width], op.block[width:]))

    for vector in vectors_in(shared, "primitives")[name]["vectors"]:
        block, key = joined(vector, "plaintext", "input"), joined(vector, "key")
        expected = joined(vector, "ciphertext", "left", "right", "output")
        sizes = {"block_bytes": len(block + key), "output_bytes": len(expected)}
        inner = permutation(name, partial(describe, vector, 8 * len(block)), **sizes)
        assert Model(trace(inner)).run(Request("permute", block + key)).output == expected


@pytest.mark.parametrize("name", CALLS)
def test_no_needless_call_of_the_primitive(name):
    assert model_of(name).transcript(request_for(name, 16, 128)).calls == CALLS[name]


@pytest.mark.parametrize("name", AEADS)
def test_blocks_that_arrive_padded_give_the_same_answer(name):
    for case in typed_in(name):
        response = model_of(name, paper=True).run(case.request)
        assert response.tag == case.response.tag
        assert response.output.startswith(case.response.output)


@pytest.mark.parametrize("name", NAMES)
def test_only_the_aes_key_word_is_remasked_inside_a_primitive(name):
    program = mask(model_of(name).program, 3).program
    inside = (s for call in program.statements() if isinstance(call, Call) for s in walk(call.body))
    widths = {len(statement.target) for statement in inside if isinstance(statement, Refresh)}
    assert widths == ({32} if name == "aes-128" else set())


@pytest.mark.parametrize("name", [name for name in NAMES if built_in()[name].key_bytes])
def test_a_plain_key_leaves_the_key_schedule_public(name):
    program = model_of(name).program
    if name == "saturnin-ctr-cascade":
        with pytest.raises(InputError, match="back as keys"):
            mask(program, 1, plain_key=True)
    else:
        secret = mask(program, 1, plain_key=True).secrecy.registers
        assert secret
        assert not any(program.registers[register].schedule for register in secret)


@pytest.mark.parametrize("name", ["ascon-128", "lotus", "paef-forkskinny-128-288"])
def test_recalling_calls_changes_no_answer(name):
    program = trace(built_in()[name])
    plain, recalling, first = Model(program), RecallingModel(program), typed_in(name)[0].request
    for size in (33, 16, 33, 0, 17):
        request = replace(first, message=bytes(size), ad=bytes(size // 2))
        assert recalling.transcript(request) == plain.transcript(request)
