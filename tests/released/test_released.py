"""What each release stored, by record.py, still opens."""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metahash_bench as mb
from metahash_bench.cli.main import main
from metahash_bench.data.features.extraction import extract
from metahash_bench.data.images.collection import FileImages
from metahash_bench.runs.artifacts import load_run
from metahash_bench.runs.tracking import Tracker


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    return tmp_path


def assert_whole(now, then):
    now = pd.read_csv(io.StringIO(now.to_csv(index=False)))
    columns = [column for column in then if column not in ("status", "reason")]
    pd.testing.assert_frame_equal(now[columns], then[columns])


def test_hashers_give_the_same_codes(stored):
    codes = dict(np.load(stored / "codes.npz"))
    x = codes.pop("x")
    assert len(codes) >= 21
    for name, expected in codes.items():
        assert np.array_equal(mb.load(stored / "hashers" / name).transform(x), expected), name


def test_runs_keep_their_scores_and_hashers(stored):
    then, now = pd.read_csv(stored / "results.csv"), mb.load_results("default", outdated=True)
    assert set(now["status"]) == {"outdated"}
    assert_whole(now, then)
    assert [load_run(run)[0].name for run in now["run_id"]] == ["itq", "metahash"]


def test_an_index_is_searched_and_takes_its_method_again_whatever_the_defaults_are_now(cli, stored):
    query = stored / "photos/1/3.png"
    (match,) = mb.ImageIndex(stored / "index").search(query, 1, rerank=True)
    assert (match.path, match.distance) == (query, 0)
    index, other = mb.ImageIndex(stored / "index"), stored / "photos/0/2.png"
    assert index.search(query)[0].feature_distance is None
    gap = np.linalg.norm(np.subtract(*extract(index.extractor, FileImages([query, other], stored))))
    found = {match.path: match.feature_distance for match in index.search(query, rerank=True)}
    assert found[other] == pytest.approx(gap, rel=1e-3) and list(found.values()) == sorted(found.values())
    result = cli("index", stored / "index", stored / "photos", "--method", "csq", "--bits", 8)
    assert result.status == 0 and "6 unchanged" in result.out


def test_runs_outlive_their_sweep_records(stored):
    tracker = Tracker()
    tracker.discard(tracker.runs("default sweeps"))
    then, now = pd.read_csv(stored / "results.csv"), mb.load_results("default", outdated=True)
    assert dict(zip(now["run_id"], now["map"], strict=True)) == pytest.approx(
        dict(zip(then["run_id"], then["map"], strict=True))
    )


def test_a_run_repeats_with_its_score_and_takes_its_own_cell(stored, capsys):
    then = pd.read_csv(stored / "results.csv").set_index("method").loc["itq"]
    assert main(["run", "--from", then["run_id"]]) == 0
    now = mb.load_results("default").set_index("method")
    assert list(now["status"]) == ["finished", "outdated"] and now.loc["itq", "split"] == then["split"]
    assert now.loc["itq", "map"] == pytest.approx(
        then["map"], abs=0.02
    )  # another processor rounds differently
    assert "ratio 10 (realised 8.2)" in capsys.readouterr().out


def test_tuning_choices_and_external_codes(tmp_path, capsys):
    shutil.unpack_archive(Path(__file__).with_name("0.2.0.tar.xz"), tmp_path, filter="data")
    then = pd.read_csv(tmp_path / "mine.csv")
    assert_whole(mb.load_results("mine", outdated=True), then)
    assert main(["sweep", str(tmp_path / "mine.yaml"), "protocol=extra_meta"]) == 0
    assert "itq use choices of an earlier release" in capsys.readouterr().err
    assert (
        main(["score", str(tmp_path / "theirs.npz"), "--log=theirs", "--dataset=toy", "--experiment=mine"])
        == 0
    )
    now = mb.load_results("mine")
    assert now["settings"][0].endswith(then["settings"][0]) and list(now["status"]) == ["finished"] * 2


@pytest.mark.parametrize(
    "page", sorted(Path(__file__).parent.glob("examples-*.md")), ids=lambda path: path.name
)
def test_the_python_examples_of_earlier_docs_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace, blocks = {}, re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    assert len(blocks) > 8
    for text in blocks:
        if name := re.match(r"# (\w+\.py)\n", text):
            Path(name[1]).write_text(text)
        else:
            exec(text, namespace)
