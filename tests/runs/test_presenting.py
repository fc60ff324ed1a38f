"""What MLflow's UI shows, as read through its client. test_ui.py looks at it in a browser."""

import numpy as np
import pytest
from mlflow import MlflowClient

import metahash_bench as mb
from metahash_bench.runs import dispatch
from metahash_bench.runs.artifacts import find_run
from metahash_bench.runs.tracking import Tracker


@pytest.fixture
def stored(home, store_ready):
    client = MlflowClient(f"sqlite:///{home}/mlflow.db")
    return lambda name: client.search_runs([client.get_experiment_by_name(name).experiment_id])


def test_a_summary_run_holds_a_rows_means_and_is_renewed_only_when_they_change(cli, blobs, stored):
    grid = ["run", "-m", *blobs.overrides, "bits=8", "imbalance=2,10", "launcher=serial"]
    cli(*grid, "seed=0,1", "method=lsh,itq")
    means = 100 * mb.load_results().query("method == 'itq'").groupby("imbalance")["map"].mean()
    before = {run.info.run_name: run for run in stored("default summary")}
    assert before["itq"].data.metrics["mAP"] == pytest.approx(means[10], abs=0.005)
    line = Tracker().client.get_metric_history(before["itq"].info.run_id, "mAP against ratio - 8 bits")
    assert {point.step: point.value for point in line} == pytest.approx(means.to_dict(), abs=0.005)
    assert set(mb.load_results().experiment) == {"default"}

    cli(*grid, "seed=2", "method=lsh")
    after = {run.info.run_name: run.info.run_id for run in stored("default summary")}
    assert {name: after[name] == run.info.run_id for name, run in before.items()} == {
        "itq": True,
        "lsh": False,
    }
    assert len(stored("default summary")) == 2


def test_outdated_and_skipped_runs_say_so(cli, blobs, stored):
    grid = ["run", "-m", *blobs.overrides, "method=lsh,itq", "bits=64", "launcher=serial"]
    cli(*grid)
    np.savez(blobs.path, **{name: array[4:] for name, array in np.load(blobs.path).items()})
    cli(*grid)
    shown = sorted((run.info.run_name, run.data.tags["state"], run.info.status) for run in stored("default"))
    assert shown == [
        ("[outdated] itq blobs 64b IF=1 seed=0", "outdated", "KILLED"),
        ("[outdated] lsh blobs 64b IF=1 seed=0", "outdated", "FINISHED"),
        ("[skipped] itq blobs 64b IF=1 seed=0", "skipped", "KILLED"),
        ("lsh blobs 64b IF=1 seed=0", "current", "FINISHED"),
    ]
    assert find_run(Tracker(), "lsh blobs 64b IF=1 seed=0").tags["state"] == "current"
    assert cli(*grid, "--dry-run").out.endswith("1 finished, 1 skipped\n")


def test_an_interrupted_sweep_is_not_finished_and_its_cells_are_missing(cli, blobs, stored, monkeypatch):
    def interrupt(*_):
        assert [run.info.status for run in stored("default sweeps")] == ["RUNNING"]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "complete", interrupt)
        assert cli("run", *blobs.overrides, "method=lsh").status == 130
    assert list(mb.load_results().status) == ["missing"]
    cli("run", *blobs.overrides, "method=lsh")
    assert [run.info.status for run in stored("default sweeps")] == ["FINISHED", "KILLED"]


def test_a_frozen_and_a_fine_tuned_run_differ_in_name(cli):
    lines = cli("run", "-m", "features=resnet18", "features.size=32", "finetune=false,true", "--dry-run").out
    assert "seed=0 on ResNet-18 32 px\n" in lines
    assert "seed=0 on ResNet-18 32 px fine-tuned\n" in lines
