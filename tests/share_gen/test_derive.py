from dataclasses import replace

import pytest

from sharesmith._base.errors import InputError, SharesmithError
from sharesmith._share_gen.sbox import catalogue
from sharesmith._share_gen.threshold import derive as derive_module
from sharesmith._share_gen.threshold import regenerate, stored
from sharesmith._share_gen.threshold.derive import SHARE_COUNTS, derive
from sharesmith._share_gen.threshold.properties import check_sharing
from sharesmith._share_gen.threshold.symbolic import SharingError
from sharesmith._share_gen.threshold.tradeoff import Alternative, choose, frontier
from support.sharings import random_table

GIFT = catalogue.lookup("gift")


@pytest.fixture
def empty_store(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "FOLDER", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("optimize", "costs", "wanted"),
    [
        ("random", [(1, 4, 200), (2, 0, 300)], 1),
        ("random", [(1, 4, 200), (2, 0, 300.1), (2, 2, 290)], 2),
        ("random", [(1, 2, 70), (2, 0, 120)], 1),
        ("random", [(1, 2, 70), (2, 0, 120.1)], 0),
        ("random", [(1, 0, 290), (2, 0, 200)], 1),
        ("random", [(2, 0, 200), (1, 0, 200)], 1),
        ("latency", [(2, 0, 100), (1, 6, 400), (1, 2, 600), (1, 0, 601)], 2),
    ],
)
def test_objectives(optimize, costs, wanted):
    assert choose([Alternative(*point, "") for point in costs], optimize) == wanted


def test_the_frontier_drops_only_what_is_matched_in_every_cost():
    points = stored.load(GIFT, 4)
    assert len(points) > 1
    doubled = replace(points[0].circuit, stages=points[0].circuit.stages * 2)
    assert frontier([replace(points[0], circuit=doubled), *points[::-1], *points]) == points


@pytest.mark.parametrize("name", catalogue.names())
def test_every_stored_sharing_is_proved_again(name):
    sbox = catalogue.lookup(name)
    for shares in SHARE_COUNTS:
        points = stored.load(sbox, shares)
        assert points
        for point in points:
            assert point.circuit.shares == shares
            check_sharing(point.circuit, sbox)


def test_a_built_in_table_is_not_searched_for_whatever_its_name_and_seed(monkeypatch):
    wanted = derive(GIFT, 3)
    monkeypatch.delattr(derive_module, "search")
    assert derive(replace(GIFT, name="mine"), 3, seed=5) == wanted
    assert (wanted.degree, wanted.parity) == (3, "even")


def test_the_other_points_are_reported():
    by_bits, by_stages = derive(GIFT, 4), derive(GIFT, 4, optimize="latency")
    assert (by_bits.circuit.random_bits, by_stages.circuit.latency) == (0, 0)
    assert (2, 0, by_bits.area) in [other.costs for other in by_stages.alternatives]
    assert by_bits.area not in [other.area for other in by_bits.alternatives]


def test_regenerate_stores_what_a_fresh_search_finds(empty_store, capsys):
    sbox = catalogue.lookup("pyjamask3")
    regenerate.main(["pyjamask3"])
    assert "pyjamask3, 4 share(s)" in capsys.readouterr().out
    assert stored.load(sbox, 3)
    assert derive(sbox, 3) == derive(sbox, 3, use_cache=False)


def test_regenerate_refuses_an_unknown_name_before_it_writes(empty_store, capsys):
    with pytest.raises(SystemExit, match="2"):
        regenerate.main(["pyjamask3", "gfit"])
    assert "Did you mean 'gift'" in capsys.readouterr().err
    assert not list(empty_store.iterdir())


def test_a_wrong_stored_sharing_is_never_handed_out(monkeypatch, tmp_path):
    wrong = stored.load(catalogue.lookup("present"), 3)
    monkeypatch.setattr(stored, "FOLDER", tmp_path)
    stored.save("gift", {3: wrong})
    with pytest.raises(SharingError, match="not correct"):
        derive(GIFT, 3)
    check_sharing(derive(GIFT, 3, use_cache=False).circuit, GIFT)


@pytest.mark.parametrize("text", ["", '{"format":2}', '{"format":1}\n{"shares":3,"sta', "[1]"])
def test_a_damaged_store_names_the_fix(empty_store, text):
    (empty_store / "gift.jsonl").write_text(text)
    with pytest.raises(SharesmithError, match=r"Cannot use the stored sharings.*regenerate gift"):
        derive(GIFT, 3)


@pytest.mark.parametrize(("bits_in", "bits_out"), [(1, 1), (3, 5), (6, 2)])
def test_the_twin_is_one_plain_stage(rng, bits_in, bits_out):
    sbox = random_table(rng, bits_in, bits_out)
    circuit = derive(sbox, 1).circuit
    assert (circuit.shares, circuit.latency, circuit.random_bits) == (1, 0, 0)
    for x, y in enumerate(sbox.table):
        (bits,) = circuit.evaluate([[x >> bit & 1 for bit in range(bits_in)]], [], 1)
        assert bits == [y >> bit & 1 for bit in range(bits_out)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shares": 2}, "shares must be one of 1, 3, 4, not 2"),
        ({"shares": 3, "optimize": "area"}, "optimize must be one of random, latency"),
        ({"shares": 3, "seed": -1}, "seed must be a whole number from 0"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        derive(GIFT, **arguments)
