"""Whatever is damaged or deleted, no number is wrong, and what was derived is made again."""

import os
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import metahash_bench as mb
from metahash_bench.data.images import fingerprints
from metahash_bench.digest import PACKAGE
from metahash_bench.runs.tracking import Tracker

DAMAGE = {
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
}


def scores(home):
    return pd.read_csv(home / "reports/default/results.csv").sort_values("method")["map"].tolist()


@pytest.fixture
def sweep(cli, blobs):
    def call(*more):
        return cli("run", "-m", *blobs.overrides, "method=lsh,itq", "bits=8", "launcher=serial", *more)

    assert call().status == 0
    return call


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_every_cache_plan_and_report_file_changes_no_score(
    cli, tmp_path, home, monkeypatch, damage
):
    monkeypatch.setattr(fingerprints, "SETTLED_NANOSECONDS", 0)
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (40, 8, 8), np.uint8)):
        (folder := tmp_path / "photos" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    words = "run", "dataset=folder", f"dataset.path={folder.parent}", "features=pixels", "method=lsh"
    cli(*words)
    before = scores(home)
    files = [
        p
        for pattern in ("cache/**/*", "reports/**/*", "**/plan.json.gz")
        for p in home.glob(pattern)
        if p.is_file()
    ]
    assert {"features", "fingerprints", "listings", "figures", "artifacts"} <= {
        path.parent.name for path in files
    }
    for path in files:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert cli("report").status == 0 and scores(home) == before
    assert cli(*words, "--force").status == 0 and scores(home) == before


@pytest.mark.parametrize("whole", [False, True])
def test_runs_outlive_the_records_of_their_sweeps(sweep, cli, home, whole):
    before, tracker = scores(home), Tracker()
    if whole:
        tracker.client.delete_experiment(tracker.experiments()["default sweeps"])
    else:
        tracker.discard(tracker.runs("default sweeps"))
    assert cli("report").status == 0 and scores(home) == before
    assert sweep("seed=1").status == 0 and len(scores(home)) == 4


def test_a_report_is_not_replaced_by_an_empty_one(sweep, cli, home):
    before, tracker = scores(home), Tracker()
    tracker.discard(tracker.runs("default") + tracker.runs("default sweeps"))
    assert "has no runs" in cli("report").err and scores(home) == before


def test_a_deleted_experiment_hides_only_itself_and_the_printed_command_restores_it(sweep, tmp_path):
    sweep("--experiment=other")
    Tracker().client.delete_experiment(Tracker().experiments()["default"])
    assert set(mb.load_results()["experiment"]) == {"other"}
    refused = sweep()
    assert refused.status == 2
    subprocess.run(refused.err.partition("restore it: ")[2], shell=True, check=True, cwd=tmp_path)
    assert mb.load_results()["map"].count() == 4


def test_deleted_artifacts_are_named_and_made_again(sweep, cli, home):
    before = scores(home)
    shutil.rmtree(home / "artifacts")
    result = cli("report")
    assert result.status == 0 and scores(home) == before and "'lsh blobs 8b IF=1 seed=0'" in result.err
    assert sweep("--dry-run").out.endswith("2 damaged\n")
    assert sweep().status == 0 and scores(home) == before
    assert cli("report").err == "" and len(Tracker().runs("default")) == 2


@pytest.mark.parametrize("name", ["details.json", "codes.npz"])
def test_an_artifact_of_the_right_length_is_not_trusted(sweep, cli, home, name):
    sweep("protocol.k=5", "--experiment=before")
    Tracker().client.delete_experiment(Tracker().experiments()["before"])
    expected = pd.read_csv(home / "reports/before/results.csv")["map"]
    for path in home.glob(f"artifacts/**/{name}"):
        path.write_bytes(DAMAGE["zeroed"](path.read_bytes()))
    warnings = cli("report").err.splitlines()
    assert len(warnings) == (2 if name == "details.json" else 0)
    for line in warnings:
        assert cli(*shlex.split(line.partition("metahash-bench ")[2])).status == 0
    assert cli("report").err == ""
    sweep("protocol.k=5")
    assert pd.read_csv(home / "reports/default/results.csv")["map"][:2].equals(expected)


def test_a_damaged_checkpoint_of_ours_is_thrown_away(tmp_path, monkeypatch):
    from metahash_bench.training import trainer

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    x, y, path = np.random.default_rng(0).normal(size=(40, 64)), np.arange(40) % 2, tmp_path / "checkpoint"
    expected = mb.create("csq", steps=5).fit(x, y, checkpoint=path).transform(x)
    content = path.read_bytes()
    path.write_bytes(content[:20_000] + bytes(100_000) + content[120_000:])
    (hasher := mb.create("csq", steps=5)).fit_resuming(x, y, None, path)
    assert np.array_equal(hasher.transform(x), expected)


def test_a_hasher_whose_weights_are_damaged_is_refused(tmp_path):
    mb.create("lsh").fit(np.eye(64)).save(path := tmp_path / "hasher")
    path.write_bytes(DAMAGE["zeroed"](path.read_bytes()))
    with pytest.raises(mb.InputError, match="checksum"):
        mb.load(path)


@pytest.mark.parametrize("steps", [5, 25])
def test_a_home_whose_tables_were_half_made_recovers(home, blobs, steps):
    """The first command dies, as up to 0.2.0 it could, after a migration's work and before its record."""
    script = f"""
import os, sys
from alembic.runtime.migration import HeadMaintainer
from mlflow import MlflowClient
update, calls = HeadMaintainer.update_to_step, []
HeadMaintainer.update_to_step = lambda *a: os._exit(9) if len(calls) == {steps} else calls.append(update(*a))
MlflowClient("sqlite:///" + sys.argv[1])
"""
    home.mkdir()
    assert subprocess.run([sys.executable, "-c", script, home / "mlflow.db"], cwd=home).returncode == 9
    subprocess.run(
        [sys.executable, "-m", "metahash_bench", "run", *blobs.overrides, "method=lsh"], check=True
    )
    assert list(mb.load_results()["status"]) == ["finished"]


def test_a_database_that_has_held_runs_is_never_replaced(sweep, home, tmp_path, cli, monkeypatch):
    (home / "mlflow.db").write_bytes(b"damaged" * 1000)
    monkeypatch.setenv("METAHASH_HOME", str(moved := home.rename(tmp_path / "as a new process finds it")))
    assert cli("report").status == 1 and (moved / "mlflow.db").read_bytes() == b"damaged" * 1000


def test_scoring_needs_no_writable_folder(tmp_path):
    """Files stand where numba would make its folders, since permissions do not bind root."""
    shutil.copytree(PACKAGE, copy := tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "metrics/__pycache__").touch()
    (tmp_path / "file").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "METAHASH_HOME"), str(tmp_path / "file/home"))
    script = "import metahash_bench as mb; print(mb.evaluate([[0]], [1], [[0], [1]], [0, 1]).map)"
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | nowhere)
        == b"0.5\n"
    )
