"""Scoring is apart from fitting, and metrics and data sources join from a user's own file."""

import json

import pandas as pd
import pytest

import metahash_bench as mb
from metahash_bench.runs import worker
from metahash_bench.runs.tracking import Tracker

METRIC = """
import metahash_bench as mb

@mb.register_metric("hits")
def hits(ranking):
    return (ranking.chance * ranking.inside).sum(axis=1)
"""

SOURCE = """
from pathlib import Path
import numpy as np
import metahash_bench as mb

@mb.register_source("rings")
def rings(table: Path, width: int = 4, tag: str = "x"):
    y = np.loadtxt(table, str)
    x = np.random.default_rng(0).normal(size=(len(y), width))
    return mb.Dataset.of(x, y, test=np.arange(len(y)) < 10)
"""


@pytest.fixture
def run(cli, blobs, monkeypatch):
    """Fits `itq` once, and fails any later fit."""

    def call(*more):
        return cli("run", "-m", *blobs.overrides, "method=itq", "bits=8", "launcher=serial", *more)

    assert call().status == 0
    monkeypatch.setattr(worker, "_new_fit", lambda *_: pytest.fail("it trained again"))
    return call


def test_no_cutoff_truth_or_experiment_trains_again(run):
    assert (
        run("protocol.k=5,50", "protocol.truth=label,euclidean").status
        == run("--experiment=other").status
        == 0
    )
    table = mb.load_results()
    assert (len(table), table["map"].nunique(), table["fit_seconds"].nunique()) == (6, 5, 1)


def test_one_run_reports_several_cutoffs(run):
    run("protocol.k=5,50")
    run("protocol.k=[5,50,null]")
    several, five, fifty, whole = (row for _, row in mb.load_results().iterrows())
    assert (several["k"], several["map"]) == (5, five["map"])
    assert list(several[["map_at_5", "map_at_50", "map_at_all"]]) == [five["map"], fifty["map"], whole["map"]]
    assert list(several[["precision_at_50", "ndcg_at_50"]]) == list(fifty[["precision_at_k", "ndcg"]])


@pytest.mark.parametrize("more", [[], ["protocol.k=20"], ["protocol.truth=euclidean"]])
def test_score_reads_a_runs_codes_and_agrees_with_it(run, cli, tmp_path, more):
    run(*more)
    stored = Tracker().runs("default")[0]
    (path := tmp_path / "codes.npz").write_bytes(Tracker().read(stored, "codes.npz"))
    scores = json.loads(cli("score", path, "--json").out)
    assert [scores[name] for name in ("map", "ndcg")] == [stored.metrics[name] for name in ("map", "ndcg")]


def test_a_metric_from_a_file_is_scored_ranked_and_outdated_without_training(run, cli, tmp_path, home):
    (plugin := tmp_path / "plugin_metric.py").write_text(METRIC)
    assert run(f"plugins={plugin}", "protocol.k=10").status == 0
    row = pd.read_csv(home / "reports/default/results.csv").iloc[0]
    assert row["hits"] == pytest.approx(10 * row["precision_at_k"])
    assert f"{100 * row['ndcg']:.2f}" in (out := cli("report", "--metric", "ndcg").out) and "ndcg@10" in out
    plugin.write_text(METRIC + "EDITED = 1")
    assert list(mb.load_results()["status"]) == ["outdated", "finished"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [(('"hits"', '"bits"'), "rename the metric"), ((".sum(axis=1)", ""), "one finite number")],
)
def test_a_wrong_metric_is_named(run, tmp_path, edit, words):
    (plugin := tmp_path / "plugin_wrong.py").write_text(METRIC.replace(*edit))
    result = run(f"plugins={plugin}")
    assert result.status and words in result.err


def test_a_data_source_from_a_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plugin_source.py").write_text(SOURCE)
    (tmp_path / "1.10").write_text("cat\ndog\n" * 20)
    words = "run", "-m", "plugins=plugin_source.py", "dataset=rings", "method=lsh"
    assert "needs dataset.table" in cli(*words).err
    assert cli(*words, "dataset.table=1.10", "dataset.width=4,6", "dataset.tag=1.10", "workers=2").status == 0
    table = mb.load_results()
    assert list(table["dataset"]) == ["rings"] * 2 and table["map"].nunique() == 2
    assert list(table["training_rows"]) == [30, 30]
    (tmp_path / "1.10").write_text("dog\ncat\n" * 21)
    assert set(mb.load_results()["status"]) == {"outdated"}


def test_a_study_is_published_and_keeps_the_rows_of_runs_that_are_not_in_the_store(cli, blobs, tmp_path):
    common = [*blobs.overrides, "method=lsh,itq", "bits=8", "launcher=serial"]
    (study := tmp_path / "mine.yaml").write_text(json.dumps({"common": common, "trials": 2}))
    publish = "publish", study, "--out", tmp_path / "out"
    assert "sweep them first" in cli(*publish).err
    assert [cli(*words).status for words in (("tune", study), ("sweep", study), publish)] == [0, 0, 0]
    before = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert set(before) == {"results.csv", "leaderboard.md", "mine.json"}
    Tracker().discard(Tracker().runs("mine")[:1])
    assert cli(*publish).status == 0
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == before
