"""Every number in a table is the one that was asked for, and comes from today's data and code."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import metahash_bench as mb
from metahash_bench.cli.main import main
from metahash_bench.digest import PACKAGE
from metahash_bench.storage import save_arrays

TUNABLE = """
import metahash_bench as mb

@mb.register("shifted")
class Shifted(mb.Hasher):
    shift: float = 9.0
    lam: float = 0.5
    backbone: str = "mine"
    learned_database: bool = True
    search_space = {"unit_length": (), "shift": (9.0, 1.0)}
    def learn(self, data):
        open(__file__ + ".fits", "a").write("x")
    def encode(self, x):
        return x[:, : self.bits] - self.shift
"""


def written(home, experiment="default"):
    return pd.read_csv(home / "reports" / experiment / "results.csv")


def shifts(home):
    finished = written(home, "mine").query("status == 'finished'")
    return [re.search(r"shift=\d", text)[0] for text in finished["settings"]]


@pytest.fixture
def study(cli, blobs, tmp_path):
    """A study of one plug-in, whose tuned shift is 1."""
    (plugin := tmp_path / "plugin_shifted.py").write_text(TUNABLE)
    common = [*blobs.overrides, f"plugins={plugin}", "method=shifted", "bits=4", "launcher=serial"]
    (path := tmp_path / "mine.yaml").write_text(json.dumps({"common": common, "trials": 2}))
    assert cli("tune", path).status == cli("sweep", path).status == 0
    return path


def test_the_ratio_in_a_table_is_true_or_says_what_it_is(cli, home, tmp_path):
    assert "ratio 200  " in cli("run", "method=lsh", "imbalance=200").out
    assert list(written(home)["realised_imbalance"]) == [200]
    assert "ratio 200 (realised 36.4)" in cli("run", "method=lsh", "imbalance=200", "protocol=extra_meta").out

    y = np.repeat([0, 1], [260, 10])
    np.savez(tmp_path / "skewed.npz", x=np.random.default_rng(0).normal(size=(270, 8)), y=y)
    out = cli("run", "dataset=npz", f"dataset.path={tmp_path / 'skewed.npz'}", "method=lsh").out
    assert "as given (ratio 26)" in out and "ratio 1" not in out
    for name in ("leaderboard.md", "leaderboard.tex", "report.html"):
        assert "as given (ratio 26)" in (home / "reports/default" / name).read_text()


def test_choices_hold_at_another_cutoff_and_nothing_is_fitted_for_it(cli, study, home, tmp_path):
    fits = (tmp_path / "plugin_shifted.py.fits").read_text()
    assert cli("sweep", study, "protocol.k=10").status == 0
    assert shifts(home) == ["shift=1", "shift=1"] and written(home, "mine")["map"].nunique() == 2
    assert (tmp_path / "plugin_shifted.py.fits").read_text() == fits


@pytest.mark.parametrize("edit", [("- self.shift", "- self.shift - 0.5"), ("(9.0, 1.0)", "(9.0, 2.0)")])
def test_choices_end_with_an_edit_to_the_method_or_its_search_space(cli, study, home, tmp_path, edit):
    (tmp_path / "plugin_shifted.py").write_text(TUNABLE.replace(*edit))
    assert "shifted run untuned" in cli("sweep", study).err
    assert shifts(home) == ["shift=9"]


def test_choices_go_by_the_content_of_the_data_and_not_its_name(cli, study, blobs, home, tmp_path):
    (tmp_path / "other").mkdir()
    arrays = dict(np.load(blobs.path))
    np.savez(other := tmp_path / "other/blobs.npz", **arrays | {"x_train": arrays["x_train"] + 9})
    cli("sweep", study, f"dataset.path={other}")
    cli("sweep", study, f"dataset.path={shutil.copy(blobs.path, tmp_path / 'renamed.npz')}")
    assert shifts(home)[:2] == ["shift=1", "shift=9"]


def test_untuned_beside_tuned_is_visible(cli, study):
    assert "itq (untuned)" in cli("sweep", study, "method=shifted,itq,float").out
    assert list(mb.load_results("mine")["label"]) == ["shifted", "itq (untuned)", "float"]


def test_a_plugins_settings_mean_nothing_to_the_harness_by_their_names(cli, study, home):
    assert cli("sweep", study, "method.lam=0.25", "method.backbone=other", "--untuned").status == 0
    row = written(home, "mine").iloc[0]
    assert np.isnan(row["lam"]) and row["database_codes"] == "encoded"
    assert row["label"] == "shifted backbone=other lam=0.25 (untuned)"


def test_a_deep_plugin_keeps_the_shared_search():
    class Mine(mb.DeepHasher):
        margin: float = 1.0
        search_space = {"margin": (1.0, 2.0), "lr": (0.1,)}

    assert Mine.search_space == {**mb.DeepHasher.search_space, "margin": (1.0, 2.0), "lr": (0.1,)}


def test_files_of_one_name_keep_their_own_cells(cli, blobs, tmp_path, home):
    arrays = dict(np.load(blobs.path))
    for number, name in enumerate(["clip", "resnet"]):
        (tmp_path / name).mkdir()
        np.savez(path := tmp_path / name / "features.npz", **arrays | {"x_test": arrays["x_test"] + number})
        cli("run", "dataset=npz", f"dataset.path={path}", "method=lsh")
    table = mb.load_results()
    assert sorted(table["dataset"]) == ["clip/features", "resnet/features"] and table["map"].nunique() == 2


def test_every_pca_fit_does_its_own_decomposition(monkeypatch):
    x, eigh, calls = np.random.default_rng(0).normal(size=(50, 8)), np.linalg.eigh, []
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: calls.append(1) or eigh(matrix))
    for name in ("pca_sbq", "pca_abq", "itq"):
        mb.create(name, bits=4).fit(x)
    assert len(calls) == 3


RESUMING = """
import os
import metahash_bench as mb

@mb.register("resuming")
class Resuming(mb.Hasher):
    def learn(self, data):
        if not data.checkpoint.exists():  # as if it had trained for 500 seconds before Ctrl-C
            data.checkpoint.parent.mkdir(parents=True, exist_ok=True)
            data.checkpoint.touch()
            os.utime(data.checkpoint, (0, data.checkpoint.stat().st_mtime + 500))
            raise KeyboardInterrupt
    def encode(self, x):
        return x[:, : self.bits] - 1
"""


def test_a_resumed_fit_reports_its_whole_time(cli, blobs, tmp_path):
    (plugin := tmp_path / "plugin_resuming.py").write_text(RESUMING)
    words = "run", *blobs.overrides, f"plugins={plugin}", "method=resuming", "bits=4"
    assert [cli(*words).status for _ in range(2)] == [130, 0]
    assert 500 <= mb.load_results()["fit_seconds"][0] < 600


# These carry settings, files and results around. What they hand to a stage enters its identity by value.
CARRIERS = {"cli", "report", "search", "contract", "__main__", "runs"}
COVERAGE = """
from metahash_bench.digest import NO_EFFECT, PACKAGE, code_digest
from metahash_bench.registry import METHODS, SOURCES
from metahash_bench.runs.plan import stage_code
from metahash_bench.spec import Extractor

kinds = Extractor("pixels"), Extractor("gist"), Extractor("timm", "resnet18")
codes = [stage_code(source, kind, "lsh") for source in SOURCES.names() for kind in kinds]
codes += [stage_code("npz", kinds[0], method) for method in METHODS.names()]
refs = {ref for stages in codes for code in stages.values() for ref in code.refs}
for path in sorted(PACKAGE.rglob("*.py")):
    name = path.relative_to(PACKAGE).with_suffix("").as_posix()
    before, text = code_digest(*refs), path.read_text()
    path.write_text(text + "EDITED = 1")
    if code_digest(*refs) == before and name not in NO_EFFECT and "def " in text:
        print(name)
"""


def package_copy(tmp_path):
    for folder in (PACKAGE, PACKAGE.parent / "conf"):
        shutil.copytree(folder, tmp_path / "copy" / folder.name)
    return tmp_path / "copy"


def test_every_module_that_can_move_a_score_is_in_a_digest(tmp_path):
    missed = subprocess.check_output(
        [sys.executable, "-c", COVERAGE], cwd=package_copy(tmp_path), text=True
    ).split()
    assert {name.partition("/")[0] for name in missed} <= CARRIERS | {"data"}
    assert [name for name in missed if name.startswith("data")] == [
        "data/features/names",
        "data/sources/common/guessing",
        "data/summary",
    ]
    assert not {"runs/fit", "runs/score", "runs/inputs", "runs/details"} & {*missed}


def test_a_downloaded_data_set_is_checked_without_a_download(cli, home):
    def download(seed):
        images = np.random.default_rng(seed).integers(0, 256, (60, 8, 8, 3), np.uint8)
        arrays = {"images": images, "labels": np.arange(60) % 10, "test": np.arange(50, 60)}
        save_arrays(
            home / "datasets/cifar10.safetensors", "data set", 1, {"classes": list("abcdefghij")}, arrays
        )

    download(0)
    assert cli("run", "dataset=cifar10", "features=pixels", "method=lsh").status == 0
    download(1)
    assert list(mb.load_results()["status"]) == ["outdated"]
    shutil.rmtree(home / "datasets")
    assert list(mb.load_results()["status"]) == ["finished"] and not (home / "datasets").exists()


def test_one_run_joins_the_report_of_a_sweep(cli, blobs, home):
    cli("sweep", *blobs.overrides, "method=lsh,itq", "bits=8", "imbalance=5,10", "launcher=serial")
    out = cli("run", *blobs.overrides, "method=sh", "bits=8").out
    assert written(home)["map"].count() == 5 and "itq" in (home / "reports/default/report.html").read_text()
    assert "itq" not in out


@pytest.mark.parametrize("folder", ["mistyped", "."])
def test_a_wrong_data_folder_starts_no_download(cli, tmp_path, monkeypatch, folder):
    from torchvision import datasets

    monkeypatch.setattr(datasets, "CIFAR10", lambda *_, **__: pytest.fail("a download"))
    monkeypatch.setenv("METAHASH_DATA", str(tmp_path / folder))
    result = cli("run", "dataset=cifar10", "method=lsh")
    assert result.status == 2 and "METAHASH_DATA" in result.err


def test_a_renamed_class_has_its_new_name_in_the_report(cli, tmp_path, home):
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (20, 8, 8), np.uint8)):
        (folder := tmp_path / "pets" / ["cat", "wolf"][number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    cli("run", "dataset=folder", f"dataset.path={tmp_path / 'pets'}", "features=pixels", "method=lsh")
    folder.rename(folder.with_name("husky"))
    assert cli("report").status == 0
    page = (home / "reports/default/report.html").read_text()
    assert "✓ husky" in page and " wolf" not in page


def test_a_new_axis_takes_the_description_and_its_stage(blobs, home, store_ready, tmp_path):
    copy = package_copy(tmp_path)
    for file, old, new in [
        (
            "spec",
            "    seed: Ann",
            '    kept: Annotated[Share, SPLIT, Axis("kept", "{:g} kept", "{:g}", "Kept")] = 1\n    seed: Ann',
        ),
        ("data/splits", "seed: int) -> Split", "seed: int, kept: float = 1) -> Split"),
        ("data/splits", "queues.first(counts)", "queues.first((kept * counts).astype(int))"),
    ]:
        path = copy / PACKAGE.name / f"{file}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
    assert main(["run", *blobs.overrides, "method=itq", "bits=8"]) == 0  # from before the axis
    command = [sys.executable, "-m", "metahash_bench", "run", "-m", *blobs.overrides, "method=lsh", "bits=8"]
    done = subprocess.run(
        [*command, "kept=0.5,1", "launcher=serial"], cwd=copy, capture_output=True, text=True
    )
    assert "0.5 kept" in done.stdout, done.stderr
    assert written(home)[["kept", "training_rows", "status"]].to_numpy().tolist() == [
        [0.5, 260, "finished"],
        [1, 520, "finished"],
        [1, 520, "finished"],
    ]
    assert (home / "reports/default/figures/blobs-map-kept.png").exists()
    assert (
        "kept must be a number from 0 to 1"
        in subprocess.run([*command, "kept=2"], cwd=copy, capture_output=True, text=True).stderr
    )
