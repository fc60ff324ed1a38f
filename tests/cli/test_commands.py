import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import metahash_bench as mb
from metahash_bench.cli.presets import CONF, Presets
from metahash_bench.cli.study import Study, load_study
from metahash_bench.data.sources import load_dataset
from metahash_bench.runs.artifacts import Fit, load_run
from metahash_bench.runs.hashers import make_hasher
from metahash_bench.runs.tracking import Tracker


def test_a_method_setting_multiplies_only_the_methods_that_have_it():
    runs = Study("x").specs(["method=lsh,pca_abq,csq", "method.lam=0,1", "weighting=none,meta", "bits=8,16"])
    assert [(run.method, run.params) for run in runs if run.bits == 8] == [
        ("lsh", {}),
        ("pca_abq", {"lam": 0}),
        ("pca_abq", {"lam": 1}),
        ("csq", {"weighting": "none"}),
        ("csq", {"weighting": "meta"}),
    ]
    assert len(runs) == 10


def test_the_default_study_covers_the_three_axes_and_yields_to_overrides():
    runs = load_study("default").specs([])
    assert {run.imbalance for run in runs} == {10, 20, 50, 100, 200}
    assert {run.bits for run in runs} == {16, 32, 48, 64}
    assert {run.params["lam"] for run in runs if run.method == "pca_abq"} == {0, 0.25, 0.5, 0.75, 1}
    assert len(load_study("default").specs(["method=lsh", "bits=range(8,24,8)"])) == 10


def test_a_chosen_method_runs_only_in_its_own_grids():
    study = Study("x", grids=[["method=csq,latent"], ["method=latent", "weighting=focal"]])
    runs = study.specs(["method=csq,latent,dpsh"])
    assert [(run.method, run.params) for run in runs] == [
        ("csq", {}),
        ("latent", {}),
        ("dpsh", {}),
        ("latent", {"weighting": "focal"}),
    ]


@pytest.mark.parametrize("name", Presets().names("experiment"))
def test_every_study_has_valid_settings(name):
    study = load_study(name)
    for tuning in (False, True):
        assert all(
            (made := make_hasher(run)).bits == run.bits or not made.sized
            for run in study.specs([], narrowed=tuning)
        )


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("method=itqq", "unknown method 'itqq'; choose from: achnet"),
        ("bitz=3", "unknown key 'bitz'; choose from: method, dataset"),
        ("bits=0", "from 1 to 4096"),
        ("bits=1.5", "whole number"),
        ("bits=", "whole number"),
        ("imbalance=0.5", "at least 1"),
        ("imbalance=5000", "largest ratio that this data reaches is 400"),
        ("dataset=cifar", "choose from: arrays, caltech101"),
        ("dataset=folder", "needs dataset.path"),
        ("dataset=folder dataset.path=nowhere", "does not exist"),
        ("dataset.path=x", "choose from: dataset.source"),
        ("protocol.k=0", "protocol.k"),
        ("protocol.k=-1", "protocol.k"),
        ("protocol.k=[]", "protocol.k"),
        ("protocol.meta_per_class=99999999999999999999", "from 0 to 1000000000"),
        ("method.hidden=${bitz}", "cannot resolve method.hidden"),
        ("method.backbone=resnet18", "set finetune=true"),
        ("features=timm", "features.backbone"),
        ("--config-dir nowhere", "not a folder"),
        ("--from nothing", "no run has the id"),
        ("protocol.kk=1", "choose from: protocol.name"),
        ("method=itq method.lam=1", "no setting of itq"),
        ("method=pca_abq method.lam=2", "from 0 to 1"),
        ("weighting=best", "choose from: none, inverse_frequency"),
        ("bits=8,16", "add -m"),
        ("bits=8 bits=16", "given twice"),
        ("bits", "key=value"),
        ("launcher=sge", "choose from: joblib"),
        ("workers=0", "workers must be"),
        ("finetune=true", "needs a backbone"),
        ("plugins=absent.py", "does not exist"),
        ("--experiment ../x", "experiment's name"),
    ],
)
def test_a_wrong_setting_is_one_line_before_any_work(cli, home, overrides, words):
    result = cli("run", *overrides.split())
    assert (result.status, result.out) == (2, "")
    assert words in result.err and result.err.count("\n") == 1
    assert not list(home.glob("cache/features/*")) and not Tracker().experiments()


def test_a_run_keeps_all_that_is_needed_to_check_it(cli, blobs, home):
    result = cli("run", *blobs.overrides, "method.steps=40", "imbalance=10", "bits=12")
    assert result.status == 0 and "metahash" in result.out
    (row,) = pd.read_csv(home / "reports/default/results.csv").itertuples()
    assert (row.dataset, row.features, row.protocol, row.weighting) == ("blobs", "given", "default", "meta")
    assert 0.4 < row.map_tail < row.map_head and row.fit_seconds > 0

    tracker = Tracker()
    (run,) = tracker.runs("default")
    assert run.name == "metahash steps=40 blobs 12b IF=10 seed=0"
    assert (run.params["method.steps"], run.params["split"]) == ("40", row.split)
    assert {
        "train/loss",
        "train/meta_loss",
        "weights/weight by class",
        "weights/weight by 100 x loss",
    } <= set(run.metrics)
    assert "torch==" in run.tags["versions"]
    assert json.loads(tracker.read(run, "config.json"))["params"]["hidden"] == 512
    data, (hasher, _) = load_dataset("npz", blobs.path), load_run(run.name)
    codes, pool = hasher.transform(data.features), np.delete(np.arange(600), data.test)
    (path := home / "codes.npz").write_bytes(tracker.read(run, "codes.npz"))
    kept = np.load(path)
    assert np.array_equal(kept["queries"], np.packbits(codes[data.test], axis=1))
    assert np.array_equal(kept["query_rows"], data.test) and np.array_equal(
        kept["db_labels"], data.labels[pool]
    )
    assert (
        mb.evaluate(codes[data.test], data.labels[data.test], codes[pool], data.labels[pool]).map
        == run.metrics["map"]
    )
    assert b"metahash" in tracker.read(tracker.runs("default sweeps")[0], "report/report.html")


def stored_codes(experiment):
    tracker = Tracker()
    return {
        run.name: np.concatenate(Fit.stored(tracker, run).codes()).tolist()
        for run in tracker.runs(experiment)
    }


def test_shuffling_the_query_labels_changes_no_code(cli, blobs):
    command = "run", "-m", *blobs.overrides, "method=glob(*)", "method.steps=3", "bits=8", "imbalance=5"
    assert cli(*command, "launcher=serial", "--experiment", "true").status == 0
    arrays = dict(np.load(blobs.path))
    np.savez(blobs.path, **arrays | {"y_test": np.random.default_rng(0).permutation(arrays["y_test"])})
    assert cli(*command, "launcher=serial", "--experiment", "shuffled").status == 0
    assert stored_codes("true") == stored_codes("shuffled")
    assert len(stored_codes("true")) == len(mb.list_methods())


def test_learned_database_codes_ignore_the_labels_of_unseen_rows(tmp_path):
    from metahash_bench.data.splits import Split
    from metahash_bench.runs.fit import fit

    labels = np.arange(31) % 2
    x = np.eye(8)[labels] + np.random.default_rng(0).normal(size=(31, 8))
    split = Split(
        np.arange(20), labels[:20], np.arange(0), np.arange(25), np.arange(25, 31), np.array([10, 10]), ""
    )
    hasher = mb.create("adsh", steps=20, learned_database=True)
    codes = fit(Study().specs([])[0], hasher, x, split, tmp_path / "c")[1]  # it is given no other label
    assert np.array_equal(codes, np.concatenate([hasher.training_codes_, hasher.transform(x[20:25])]))


def test_runs_on_different_databases_are_never_averaged(cli, blobs):
    result = cli(
        "run",
        "-m",
        *blobs.overrides,
        "method=lsh",
        "imbalance=10",
        "protocol.database=pool,train",
        "workers=1",
    )
    table = mb.load_results()
    assert table["split"].nunique() == table["comparison"].nunique() == 2
    assert result.out.count("one seed") == 2
    assert list(table["protocol"]) == ["default", "default database=train"]


def test_a_method_that_cannot_run_is_skipped_with_its_reason(cli, blobs):
    result = cli("run", "-m", *blobs.overrides, "method=lsh,itq", "bits=64", "launcher=serial")
    table = mb.load_results().set_index("method")
    assert result.status == 0 and "skipped" in result.out
    assert list(table["status"]) == ["finished", "skipped"] and "64" in table.loc["itq", "reason"]


def test_queries_in_the_training_set_are_counted(cli, blobs):
    arrays = dict(np.load(blobs.path))
    arrays["x_test"][:3] = arrays["x_train"][:3]
    np.savez(blobs.path, **arrays)
    assert (
        "3 queries of blobs also appear in the training set" in cli("run", *blobs.overrides, "method=lsh").err
    )


def test_paths_are_taken_as_they_are(cli, blobs, tmp_path):
    (folder := tmp_path / "Fotos (é), a=b ${x}").mkdir()
    assert (
        cli("run", "dataset=npz", f"dataset.path={blobs.path.rename(folder / 'd.npz')}", "method=lsh").status
        == 0
    )


def test_tuning_never_sees_test_queries_and_the_study_uses_its_choices(cli, blobs, tmp_path, home):
    study = tmp_path / "mine.yaml"
    common = [
        *blobs.overrides,
        "method=csq,latent,lsh",
        "method.steps=5",
        "imbalance=5,10",
        "launcher=serial",
    ]
    study.write_text(json.dumps({"common": common, "tune": ["imbalance=10"], "trials": 3}))
    assert cli("tune", study).status == 0
    choices = json.loads((home / "tuned/mine.json").read_text())["choices"]
    assert [choice["trials"] for choice in choices.values()] == [3, 3, 2]
    trials = [run for run in Tracker().runs("mine tuning") if run.params["method"] == "csq"]
    best = max(trials, key=lambda run: run.metrics["map"])

    arrays = dict(np.load(blobs.path))
    np.savez(blobs.path, **arrays | {"x_test": -arrays["x_test"]})
    assert cli("tune", study).status == 0
    again = list(json.loads((home / "tuned/mine.json").read_text())["choices"].values())[len(choices) :]
    assert [choice | {"basis": ""} for choice in again] == [
        choice | {"basis": ""} for choice in choices.values()
    ]

    assert cli("sweep", study).status == 0
    used = [run.params for run in Tracker().runs("mine") if run.params["method"] == "csq"]
    assert len(used) == 2
    for params in used:
        assert all(params[f"method.{key}"] == best.params[f"method.{key}"] for key in ("lr", "dropout"))
    assert set(mb.load_results()["label"]) == {"csq", "latent", "lsh"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("common: [bits=16,32]", "one `- key=value` to a line"),
        ("common:\n  bits: 16", "one `- key=value` to a line"),
        ("comon: []", "choose from: question"),
        ("common: []\ncommon: []", "duplicate key"),
        ("", "must hold keys"),
        ("common: [", "cannot read"),
    ],
)
def test_a_malformed_study_is_refused(cli, tmp_path, text, words):
    (tmp_path / "study.yaml").write_text(text)
    result = cli("sweep", tmp_path / "study.yaml")
    assert result.status == 2 and words in result.err


def test_external_codes_appear_beside_our_runs(cli, blobs, tmp_path):
    from metahash_bench.runs.external import log_external

    codes, labels = np.eye(4, dtype=bool), np.arange(4)
    for _ in range(2):
        log_external(
            "theirs", "toy", "default", mb.evaluate(codes, labels, codes, labels), [codes, labels] * 2
        )
    cli("run", *blobs.overrides, "method=lsh")
    assert mb.load_results("default").set_index("method")["map"]["theirs"] == 1
    assert "theirs" in cli("report").out and len(Tracker().runs("default")) == 2


def heavy_imports(*words):
    code = "import sys\nfrom metahash_bench.cli.main import main\ntry: main()\nfinally: print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=True)
    return set(result.stdout.split()) & {
        "torch",
        "pytorch_lightning",
        "mlflow",
        "sklearn",
        "hydra",
        "numba",
        "pandas",
    }


def test_commands_import_only_what_they_need(store_ready):
    for words in (["--help"], ["list"], ["run", "--help"], ["sweep", "--help"], ["score", "--help"]):
        assert not heavy_imports(*words)
    assert not heavy_imports("run", "method=itq") & {"torch", "pytorch_lightning"}
    deep = "run", "method=csq", "method.steps=2"
    assert "torch" in heavy_imports(*deep)
    assert heavy_imports(*deep) == {"hydra", "pandas"}  # finished
    assert not heavy_imports(*deep, "protocol.k=5") & {"torch", "sklearn"}  # only scored


def test_the_catalogue_in_the_docs_is_current(cli):
    assert cli("list", "--markdown").out in (CONF.parent / "docs/methods.md").read_text()
