"""References, other rankings and withheld labels, through the command line."""

import json

import numpy as np
import pytest

import metahash_bench as mb
from metahash_bench.runs import worker
from metahash_bench.runs.tracking import Tracker


@pytest.fixture
def run(cli, blobs):
    def call(*more):
        result = cli("run", "-m", *blobs.overrides, "launcher=serial", *more)
        assert result.status == 0, result.err
        return result

    return call


def test_references_have_bytes_and_a_share_and_stand_apart(run, blobs):
    out = run("method=lsh,itq,float,sign,pq,rabitq,classifier", "bits=8,16").out
    table = mb.load_results().query("bits == 16").set_index("method")
    assert dict(table["bytes"]) == {
        "lsh": 2,
        "itq": 2,
        "float": 96,
        "sign": 3,
        "pq": 2,
        "rabitq": 11,
        "classifier": 2,
    }
    assert list(table["share_of_float"]) == pytest.approx(list(table["map"] / table["map"]["float"]))
    assert table["neighbour_recall_at_10"]["float"] == 1 > table["neighbour_recall_at_10"]["rabitq"] > 0.4
    assert out.index("lsh") < out.index("References:") < out.index("classifier") and "itq over lsh" in out
    assert [stored.name for stored in Tracker().runs("default") if "float" in stored.name] == [
        "float blobs IF=1 seed=0"
    ]

    data = np.load(blobs.path)
    order = np.argsort(-data["x_test"] @ data["x_train"].T / np.linalg.norm(data["x_train"], axis=1), axis=1)
    hits = data["y_train"][order] == data["y_test"][:, None]
    assert table["precision_at_10"]["float"] == pytest.approx(hits[:, :10].mean())
    assert table["map"]["float"] == pytest.approx((hits.cumsum(axis=1) / np.arange(1, 521))[hits].mean())


def test_under_euclidean_truth_the_references_use_that_distance(run):
    run("method=float,pq", "bits=96", "protocol.truth=euclidean")
    assert list(mb.load_results()["map"] > [0.9999, 0.95]) == [True, True]


def test_other_rankings_train_nothing_and_keep_the_first_stage(run, monkeypatch):
    run("method=itq,pq", "bits=8")
    monkeypatch.setattr(worker, "_new_fit", lambda *_: pytest.fail("it trained again"))
    run("method=itq,pq", "bits=8", "protocol.ranking=hamming,asymmetric", "protocol.rerank=0,40,1000")
    table = mb.load_results().set_index(["method", "ranking", "rerank"]).sort_index()
    itq, recall = table.loc["itq"], "neighbour_recall_at_10"
    assert itq["map"]["asymmetric", 0] > itq["map"]["hamming", 0] + 0.01
    assert table["map"]["pq", "asymmetric", 0] == table["map"]["pq", "hamming", 0]
    for name in ("map", "precision_at_10", recall):
        assert list(table[f"{name}_before_rerank"][:, :, 40]) == list(table[name][:, :, 0])
    assert (table[recall][:, :, 40] > table[recall][:, :, 0] + 0.2).all()
    assert list(table[[recall, "share_of_float"]].loc[:, :, 1000].stack()) == pytest.approx([1] * 8, abs=1e-4)


def test_score_does_not_take_a_quantizers_codes_for_hamming_codes(run, cli, tmp_path):
    run("method=pq", "bits=8")
    (tmp_path / "codes.npz").write_bytes((tracker := Tracker()).read(tracker.runs("default")[0], "codes.npz"))
    assert "Hamming distance means nothing" in cli("score", tmp_path / "codes.npz").err


def test_unseen_classes_are_scored_apart(run):
    out = run("method=sdh", "protocol=unseen", "protocol.database=pool,unseen").out
    mixed, alone = (row for _, row in mb.load_results().iterrows())
    assert mixed["map"] == pytest.approx(0.75 * mixed["map_seen"] + 0.25 * mixed["map_unseen"])
    assert mixed["map_seen"] > mixed["map_unseen"] and alone["map"] == alone["map_unseen"] and "unseen" in out


def test_self_training_uses_the_unlabelled_rows_of_a_supervised_method(run):
    run("method=itq,sdh", "bits=8", "imbalance=40", "protocol.unlabelled=true", "self_training=0,3")
    table = mb.load_results().set_index("label")
    assert table["status"]["itq self_training=3"] == "skipped"
    assert table["map"]["sdh self_training=3"] > table["map"]["sdh"] + 0.02
    config = json.loads((tracker := Tracker()).read(tracker.runs("default")[0], "config.json"))
    assert config["protocol"]["unlabelled"] and table["unlabelled_rows"].min() > 300
