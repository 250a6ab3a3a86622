"""The two APIs as a user's program calls them, under ASan and UBSan, with exact buffers."""

import subprocess
from pathlib import Path

import pytest

from sharesmith._share_gen.cipher.model import Request
from support.code.cipher_c import c_design
from support.known_answers import typed_in

WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def user_program(design):
    folder, program = design.directory, design.directory / "user"
    sources = [Path(__file__).with_name("user.c"), *design.c, folder / "masked_nist.c"]
    build = ["cc", "-std=c99", *WARNINGS, *SANITIZERS, "-I", folder, *sources, "-o", program]
    subprocess.run(build, check=True)

    def call(request):
        fields = (request.message, request.ad, request.key, request.nonce)
        done = subprocess.run([program, *map(bytes.hex, fields)], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return bytes.fromhex(done.stdout)

    return call


@pytest.mark.parametrize(
    ("name", "shares", "key_plain"),
    [
        ("ascon-128", 3, False),
        ("sundae-gift-96", 4, True),
        ("paef-forkskinny-128-288", 1, False),
        ("ascon-hash256", 4, False),
    ],
)
def test_nist_and_shared_calls(name, shares, key_plain, tmp_path):
    design = c_design(name, shares, tmp_path, key_plain)
    call, cipher, case = user_program(design), design.cipher, typed_in(name)[-1]
    block, sample = cipher.block_bytes, case.request
    requests = [
        Request(sample.operation, bytes(range(size)), sample.key, sample.nonce, bytes(ad))
        for size, ad in ((0, 0), (1, block), (block, 0), (3 * block + 5, 3))
    ]
    answers = [(sample, case.response), *((r, design.model().run(r)) for r in requests)]
    for request, response in answers:
        split = cipher.tag_offset(len(response.output))
        assert call(request) == response.output[:split] + response.tag + response.output[split:]


def test_no_random_source_is_shipped(tmp_path):
    c_design("ascon-hash256", 3, tmp_path)
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    build = ["cc", "main.c", "masked.c", "masked_nist.c"]
    done = subprocess.run(build, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode
    assert "randombytes" in done.stderr


@pytest.mark.parametrize("core", ["m0", "m4"])
def test_pinned_code_builds_without_warnings(core, tmp_path):
    c_design("ascon-128", 4, tmp_path)
    flags = [f"-mcpu=cortex-{core}", "-mthumb", "-ffreestanding", "-std=c99", "-Os", *WARNINGS]
    flags.append("-ffunction-sections")
    build = ["arm-none-eabi-gcc", *flags, "-c", "masked_cortex_m.c", "masked_nist.c"]
    done = subprocess.run(build, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
