"""What each release stored, by record.py, still opens."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metahash_bench as mb
from metahash_bench.bench.artifacts import load_run


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    return tmp_path


def test_hashers_give_the_same_codes(stored):
    codes = dict(np.load(stored / "codes.npz"))
    x = codes.pop("x")
    assert len(codes) >= 21
    for name, expected in codes.items():
        assert np.array_equal(mb.load(stored / "hashers" / name).transform(x), expected), name


def test_runs_keep_their_scores_and_hashers(stored):
    then, now = pd.read_csv(stored / "results.csv"), mb.load_results("default", outdated=True)
    columns = ["run_id", "method", "map", "map_head", "map_tail"]
    pd.testing.assert_frame_equal(now[columns], then[columns])
    assert [load_run(run)[0].name for run in now["run_id"]] == ["itq", "metahash"]


def test_an_index_is_searched_and_takes_its_method_again_whatever_the_defaults_are_now(cli, stored):
    query = stored / "photos/1/3.png"
    (match,) = mb.ImageIndex(stored / "index").search(query, 1, rerank=True)
    assert (match.path, match.distance) == (query, 0)
    result = cli("index", stored / "index", stored / "photos", "--method", "csq", "--bits", 8)
    assert result.status == 0 and "6 unchanged" in result.out
