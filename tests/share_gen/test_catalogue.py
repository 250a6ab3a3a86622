import json

import pytest

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox import catalogue
from sharesmith._share_gen.sbox.table import SBox


def test_the_tables_are_the_published_ones(shared):
    published = json.loads((shared / "sboxes.json").read_text())
    assert {name.removesuffix("_inv") for name in catalogue.names()} <= set(published)
    for name, record in published.items():
        box = catalogue.lookup(name)
        facts = {"bits_in": box.bits_in, "bits_out": box.bits_out, "degree": box.degree}
        assert record | facts | {"table": list(box.table)} == record


def test_known_answers():
    assert catalogue.lookup("aes").table[0x53] == 0xED
    assert catalogue.lookup("present").table[:4] == (0xC, 0x5, 0x6, 0xB)
    assert catalogue.lookup("des1").table[0b011011] == 5


def test_every_bijective_box_has_its_inverse():
    forward = [name for name in catalogue.names() if not name.endswith("_inv")]
    assert len(forward) == 21
    for name in set(forward) - {"des1"}:
        table, inverse = catalogue.lookup(name).table, catalogue.lookup(f"{name}_inv").table
        assert [inverse[y] for y in table] == list(range(len(table)))


def test_parities():
    odd = {name for name in catalogue.names() if catalogue.lookup(name).parity == "odd"}
    assert {name.removesuffix("_inv") for name in odd} >= {"aes", "orthros", "qarma0", "qarma2"}
    assert not odd & {"gift", "present", "prince", "speedy"}
    assert catalogue.lookup("des1").parity is None
    assert SBox("wide", (0, 1, 2, 3), 3).parity is None


def test_a_table_is_recognised_under_any_name_but_not_at_another_width():
    gift = catalogue.lookup("GIFT")
    assert catalogue.built_in(SBox("mine", gift.table, 4)) == gift
    assert catalogue.built_in(SBox("gift", gift.table, 5)) is None
    assert catalogue.built_in(SBox("gift", gift.table[::-1], 4)) is None


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("presnt", "no built-in S-box 'presnt'. Did you mean 'present'"),
        ("des1_inv", "des1 is not bijective, so it has no inverse"),
        ("gift_inv_inv", "no built-in S-box 'gift_inv_inv'"),
    ],
)
def test_unknown_names(name, message):
    with pytest.raises(InputError, match=message):
        catalogue.lookup(name)
