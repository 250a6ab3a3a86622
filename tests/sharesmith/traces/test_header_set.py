import json
import pickle

import numpy as np
import pytest

import sharesmith
from support.traces.trace_files import numbered_batch, numbered_store, read_all

scared = pytest.importorskip("scared")


def test_a_store_slices_as_scareds_own_sets_do(tmp_path):
    ours = sharesmith.header_set(numbered_store(tmp_path / "s", 40, 9))
    batch = numbered_batch(0, 40, 9)
    theirs = scared.traces.read_ths_from_ram(
        batch.traces, plaintext=batch.data["input"], labels=batch.labels
    )
    views = [
        lambda ths: ths.samples[:],
        lambda ths: ths.samples[3:20:4, 2:5],
        lambda ths: ths.samples[[9, 2, 2], [8, 1]],
        lambda ths: ths.samples[:, 4],
        lambda ths: ths[-1].samples[:],
        lambda ths: ths[10:][[5, 1]].plaintext,
        lambda ths: ths[::-3][2].plaintext,
        lambda ths: ths.filter(lambda trace: trace.labels == 1).samples[:],
        lambda ths: pickle.loads(pickle.dumps(ths[5:9])).samples[:],
    ]
    for view in views:
        assert np.array_equal(view(ours), view(theirs))
    assert ours.headers["origin"] == "simulated" and "40 traces" in str(ours)


def test_every_reference_set_opens(shared):
    for entry in json.loads((shared / "traces/expected.json").read_text()):
        path = shared / "traces" / entry["path"]
        assert np.array_equal(sharesmith.header_set(path).samples[:], read_all(path))


def test_scared_recovers_an_aes_key_from_a_chipwhisperer_project(shared):
    ths = sharesmith.header_set(shared / "traces/cw_tutorial_b5/Tutorial_B5.cwp")
    attack = scared.CPAAttack(
        selection_function=scared.aes.selection_functions.encrypt.FirstSubBytes(words=[0, 1]),
        model=scared.HammingWeight(),
        discriminant=scared.maxabs,
    )
    attack.run(scared.Container(ths))
    assert attack.scores.argmax(axis=0).tolist() == ths[0].key[:2].tolist()
