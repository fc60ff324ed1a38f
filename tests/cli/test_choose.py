import shlex

import numpy as np
import pytest

import metahash_bench as mb
from metahash_bench.runs.choosing import Option, recommended

FLOAT = Option("float", None, 1536, (1, 1), (1, 1), 200)
PQ = Option("pq", 64, 8, (0.8, 0.8), (0.99, 0.99), 5000)
SIGN = Option("sign", None, 48, (0.99, 0.99), (1, 1), 9000)
LEARNED = Option("metahash_plus", 256, 32, (1.15, 0.9), (1.12, 0.97), 9000)
NARROW = Option("metahash_plus", 32, 4, (1.3, 0.3), (1.3, 0.6), 20000)
QUICK = Option("float", None, 1536, (1, 1), (1, 1), 3000)


@pytest.mark.parametrize(
    ("options", "limit", "may_rerank", "expected"),
    [
        ([QUICK, PQ, SIGN, LEARNED, NARROW], None, True, (LEARNED, True)),
        ([FLOAT, PQ, SIGN, LEARNED, NARROW], 16, True, (PQ, True)),
        ([FLOAT, PQ, SIGN, LEARNED, NARROW], None, False, (SIGN, False)),
        ([FLOAT, PQ, SIGN, NARROW], None, True, (PQ, True)),
        ([QUICK, PQ, SIGN, NARROW], None, True, (QUICK, False)),
        ([FLOAT, PQ], None, False, (FLOAT, False)),
    ],
)
def test_the_recommendation(options, limit, may_rerank, expected):
    assert recommended(options, limit, may_rerank) == expected


def test_data_without_labels_gets_tracked_runs_and_a_command_that_works(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("my vectors.npy", np.random.default_rng(0).normal(size=(900, 40)))
    result = cli("choose", "my vectors.npy", "--bytes", 4, "--no-rerank", "launcher=serial")
    assert (
        result.status == 0 and "nearest neighbours by cosine" in result.out and "Nothing within" in result.out
    )
    assert set(mb.load_results("choose-my-vectors")["truth"]) == {"cosine"}
    assert "900 vectors as 32-bit pq codes" in cli(*shlex.split(result.out.splitlines()[-1])[1:]).out
    assert "choose sets bits itself" in cli("choose", "my vectors.npy", "bits=8").err
