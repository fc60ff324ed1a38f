import json

import pytest
import yaml

import metahash_bench as mb
from metahash_bench.runs import hashers
from metahash_bench.runs.tracking import Tracker


@pytest.fixture
def configs(cli):
    def call(*words):
        result = cli("run", "-m", "--cfg", "job", *words)
        assert result.status == 0, result.err
        return list(yaml.safe_load_all(result.out))

    return call


@pytest.fixture
def own(tmp_path):
    """Write files into a --config-dir with an awkward name."""

    def write(**files):
        folder = tmp_path / "Ann's conf [a=b] ${x}"
        for name, text in files.items():
            (path := folder / f"{name.replace('__', '/')}.yaml").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return "--config-dir", folder

    return write


def test_cfg_job_shows_every_setting_and_runs_nothing(configs):
    (config,) = configs("method=csq", "bits=16", "--resolve")
    assert (config["bits"], config["method"]["lr"], config["protocol"]["meta_per_class"]) == (16, 0.003, 10)
    assert not Tracker().experiments()


def test_any_value_may_be_an_interpolation(configs, monkeypatch):
    monkeypatch.setenv("TAG", "1.10")
    words = (
        "method.hidden=${bits}",
        "protocol.k=${method.steps}",
        "dataset.name=${method.name}-${oc.env:TAG,x}",
    )
    found = configs("bits=16,32", "+depth=7", "seed=${depth}", *words)
    assert [(c["method"]["hidden"], c["protocol"]["k"], c["dataset"]["name"], c["seed"]) for c in found] == [
        (bits, 1000, "metahash-1.10", 7) for bits in (16, 32)
    ]


@pytest.mark.parametrize("name", ["1.10", "007", "1e3", "true", "Ann's", "'90s", "a [b] (c)", "a=b", "猫"])
def test_a_name_stays_text(cli, blobs, name):
    assert (
        cli("run", *blobs.overrides, "method=lsh", f"dataset.name={name}", f"protocol.name={name}").status
        == 0
    )
    assert list(mb.load_results().iloc[0][["dataset", "protocol"]]) == [name, name]


def test_a_comma_sweeps_unless_it_is_quoted(cli, configs):
    assert [c["dataset"]["name"] for c in configs("dataset.name='a, b'")] == ["a, b"]
    assert "quote a value that holds a comma" in cli("run", "dataset.name=a, b").err


def test_awkward_paths_sweep_and_work_as_a_home(cli, blobs, tmp_path, monkeypatch, home):
    paths = [tmp_path / f"{name}.npz" for name in ("Ann's [1]", "a=b (2)")]
    for path in paths:
        path.write_bytes(blobs.path.read_bytes())
    monkeypatch.setenv("METAHASH_HOME", str(home.rename(tmp_path / "it's [my] ${home}=é")))
    assert cli("run", "-m", "dataset=npz", f"dataset.path={paths[0]},{paths[1]}", "method=lsh").status == 0
    assert list(mb.load_results()["dataset"]) == ["Ann's [1]", "a=b (2)"]


def test_own_groups(cli, configs, own, blobs):
    folder = own(
        dataset__mine=f"defaults: [npz, _self_]\npath: {blobs.path}\nname: '1.10'",
        protocol__top5="name: top5\nk: 5",
        method__itq_10="defaults: [itq, _self_]\niterations: 10",
        budget__small="# @package _global_\nbits: 8\nprotocol: {database: train}",
        launcher__here="# @package _global_\njobs: 1",
    )
    words = *folder, "dataset=mine", "protocol=top5", "method=itq,itq_10", "+budget=small", "launcher=here"
    assert cli("run", "-m", *words).status == 0
    table = mb.load_results()
    assert list(table["label"]) == ["itq", "itq iterations=10"]
    assert list(table.iloc[0][["dataset", "k", "bits"]]) == ["1.10", 5, 8]
    assert "itq_10" in cli("list", "methods", *folder).out


def test_an_experiment_in_hydras_style_with_its_grid(cli, own, blobs):
    text = f"""# @package _global_
defaults:
  - override /dataset: npz
  - override /method: csq
  - override /launcher: serial
dataset: {{path: {blobs.path}}}
method: {{steps: 3, hidden: "${{bits}}"}}
protocol: {{k: 5}}
hydra: {{sweeper: {{params: {{bits: "8,16"}}}}}}
"""
    assert cli("run", "-m", *own(experiment__mine=text), "+experiment=mine", "seed=3").status == 0
    table = mb.load_results("mine")
    assert list(table["variant"]) == ["hidden=8;steps=3", "hidden=16;steps=3"]
    assert set(table["protocol"]) == {"default k=5"} and set(table["seed"]) == {3}


def test_a_study_is_an_experiment_too(cli):
    assert (
        cli("run", "-m", "+experiment=smoke", "-c", "job").out == cli("sweep", "smoke", "-c", "job").out != ""
    )
    assert "one study" in cli("run", "-m", "+experiment=smoke,default").err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("bitz: 3", "unknown key 'bitz'"),
        ("protocol: {kk: 3}", "unknown key 'protocol.kk'"),
        ("method: {stepz: 3}", "method.stepz is no setting of metahash"),
        ("dataset: {name: 1.10}", "put it in quotes"),
        ("dataset: cifar10", "override /dataset"),
        ("defaults: [{override /dataset: nothing}]", "dataset/nothing"),
    ],
)
def test_a_mistake_in_a_file_is_one_line(cli, own, text, words):
    result = cli("run", *own(experiment__mine=f"# @package _global_\n{text}"), "+experiment=mine")
    assert result.status == 2 and words in result.err and result.err.count("\n") == 1


def test_from_repeats_a_run_with_its_choices_and_takes_overrides(cli, blobs, tmp_path):
    common = [
        *blobs.overrides,
        "method=csq",
        "method.steps=5",
        "protocol.k=9",
        "imbalance=5",
        "launcher=serial",
    ]
    (study := tmp_path / "mine.yaml").write_text(json.dumps({"common": common, "trials": 2}))
    cli("tune", study), cli("sweep", study)
    first = mb.load_results().iloc[0]
    assert cli("run", "--from", first["run_id"][:8], "--force").status == 0
    ((_, again),) = mb.load_results().iterrows()
    assert again["run_id"] != first["run_id"] and (again["identity"], again["map"]) == (
        first["identity"],
        first["map"],
    )

    assert cli("run", "--from", again["run_id"], "seed=1", "protocol.k=3").status == 0
    other = mb.load_results().iloc[0]
    assert list(other[["seed", "protocol", "imbalance", "settings"]]) == [
        1,
        "default k=3",
        5,
        first["settings"],
    ]


def test_from_keeps_a_value_whose_default_has_changed(cli, configs, blobs, monkeypatch):
    cli("run", *blobs.overrides, "method=pca_abq", "bits=8")
    for name, value in {"lam": 0.5, "projection": "itq"}.items():
        monkeypatch.setitem(hashers.declared("pca_abq").defaults, name, value)
    (config,) = configs("--from", Tracker().runs("default")[0].name)
    assert config["method"] == {"name": "pca_abq", "lam": 0.75, "projection": "pca", "unit_length": False}
