"""Generated cipher C can be read beside its description, whatever text that holds."""

import re
import runpy
from pathlib import Path

from sharesmith._masked_c.execute.runners import run_on_cortex, run_on_host
from sharesmith._share_gen.cipher.workload import sample_requests
from sharesmith._share_gen.ciphers import ascon
from support.code.cipher_c import TOP, c_design

STRICT = ["-O1", "-std=gnu99", "-trigraphs", "-Wall", "-Wextra", "-pedantic", "-Werror"]
AWKWARD = """
from sharesmith.cipher import block_cipher, concat, rounds, state, substitute, when

def _é(op):
    names = ["int", "linux", "errno", "key", "operand", "w", "round0", "verilator"]
    x = concat(*(state(name, 4) for name in names))
    flag = state("while", 1)
    x.set(op.block ^ op.key)  # */ #error the comment has ended /*
    flag.set(0)  # ??/
    for r in rounds(2):  # é \u202e `$x` synthesis translate_off \\
        substitute("gift", x.split(4))
        with when(flag):
            x ^= \\
                r.pick([3, 5], 32)
        flag ^= 1
    op.send(x)

CIPHER = block_cipher("awkward", _é, key_bytes=4, block_bytes=4)
"""


def test_names_and_comments_come_from_the_description(tmp_path):
    c_design("ascon-aead128", 3, tmp_path)
    description = Path(ascon.__file__).read_text().splitlines()
    for name in (f"{TOP}.c", f"{TOP}_cortex_m.c"):
        text = (tmp_path / name).read_text()
        assert not re.findall(r"\b(?:\w*(?:linear|round|public|refresh|and)_|table)\d+\b", text)
        assert not re.findall(r"w->[sp]\b|\b[sp]\[|stage 0", text)
        assert "shared_word reg_x[10];" in text and "if (!w->plain.empty_ad) {" in text
        assert "x[192:] ^= op.key */\n    crypt_add_key_to_x_192to319(w);" in text
        quoted = re.findall(r"/\* ascon\.py:(\d+): (.*) \*/", text)
        assert all(code in description[int(line) - 1] for line, code in quoted)
        assert "word ^= word.ror(first) ^ word.ror(second)" in dict(quoted).values()
        assert str(Path(ascon.__file__).parent) not in text


def test_keywords_as_registers_and_any_text_in_a_line_do_not_break_the_build(tmp_path):
    path = tmp_path / "*" / "a??*é\\.py"
    path.parent.mkdir()
    path.write_text(AWKWARD, encoding="utf-8")
    design = c_design(runpy.run_path(str(path))["CIPHER"], 3, tmp_path)
    for source in (*design.c, *design.c_cortex_m):
        text = source.read_text(encoding="ascii")
        assert "#error the comment" in text and "translate_off" not in text
    requests = sample_requests(design.program)
    expected = [design.model().run(request) for request in requests]
    assert run_on_host(design, requests, 1, STRICT) == expected
    assert run_on_cortex(design, requests, 1, "m0", "-O1") == expected
