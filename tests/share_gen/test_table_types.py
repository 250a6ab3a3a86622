"""An entry that its declared type would change is refused."""

import pytest

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox.text.source_code import read_source

CASES = "switch (x) { case 0: return 1; case 1: return 0; case 2: return 0; case 3: return TOP; }"


@pytest.mark.parametrize(
    ("code", "largest"),
    [
        ("const bool s[4] = {1, 0, TOP, 0};", 1),
        ("static _Bool s[] = {1, 0, TOP, 0};", 1),
        ("std::array<bool, 4> s = {1, 0, TOP, 0};", 1),
        ("int8_t s[4] = {1, 0, TOP, 0};", 127),
        ("signed char s[4] = {1, 0, TOP, 0};", 127),
        ("unsigned char u2[4] = {1, 0, TOP, 0}; bool f(int x) { return u2[x]; }", 1),
        ("ap_uint<2> s[4] = {1, 0, TOP, 0};", 3),
        ("const S: [i8; 4] = [1, 0, TOP, 0];", 127),
        ("localparam bit s [4] = '{1, 0, TOP, 0};", 1),
        ("localparam logic [1:0] s [0:3] = '{1, 0, TOP, 0};", 3),
        ("type t is array (0 to 3) of integer range 0 to 2; constant s : t := (1, 0, TOP, 0);", 2),
        (f"bool f(int x) {{ {CASES} }}", 1),
    ],
)
def test_the_largest_entry_of_a_type_is_read_and_the_next_refused(code, largest):
    values = read_source(code.replace("TOP", str(largest))).values
    assert max(entry.value(10) for entry in values) == largest
    with pytest.raises(InputError, match=f"wider than the declared .* at most {largest}:"):
        read_source(code.replace("TOP", str(largest + 1)))


def test_the_type_of_the_input_limits_no_entry():
    values = read_source(f"int f(int8_t x) {{ {CASES.replace('TOP', '200')} }}").values
    assert values[3].value(10) == 200
