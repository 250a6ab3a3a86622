"""Names and comments that come from a description."""

import re

import pytest

from sharesmith._share_gen.cipher.naming import Namespace, in_function, source_reference
from sharesmith._share_gen.cipher.program import Origin


@pytest.mark.parametrize(
    "text",
    [
        "x ^= k  # */ #error /* /*/ **//",
        "x ^= k \\",
        "x ^= k  # ??/ ???/ \u00e9\u00e9/",
        "x ^= k  # `define A $finish \u202e \x00 \r\n\x0c end",
        "x ^= k  # verilator lint_off, Synthesis translate_off, synopsys full_case, NOLINT",
        "x" * 500,
    ],
)
def test_a_source_reference_is_only_text_in_a_comment(text):
    for origin in (Origin("a.py", 7, "f", text), Origin(text, 7, "f", "")):
        comment = source_reference(origin)
        assert re.fullmatch(r"[ -~]{1,88}", comment)
        forbidden = r"\*/|/\*|\?\?|[\\`$]|verilator|synthesis|synopsys|translate_off|full_case|lint"
        assert not re.search(forbidden, comment, re.IGNORECASE)


def test_a_plain_line_is_quoted_as_it_is():
    origin = Origin("ascon.py", 46, "permute", "word ^= word.ror(first)")
    assert source_reference(origin) == "ascon.py:46: word ^= word.ror(first)"


def test_names_are_told_apart_by_their_line():
    names, origin = Namespace(["run"]), Origin("a.py", 46, "_r\u00f6und", "")
    claimed = [names.claim(name, origin) for name in ("mix_x", "mix_x", "mix_x", "run")]
    assert claimed == ["mix_x", "mix_x_line46", "mix_x_line46_v2", "run_line46"]
    assert in_function("mix_x", origin) == "r_und_mix_x"
