import shutil

import pandas as pd

from benchmarks import store
from benchmarks.smoke import outside_bands
from metahash_bench.runs import tracking


def test_no_run_beyond_mlflows_thousand_is_missed(store_ready, home, monkeypatch):
    monkeypatch.setattr(store, "RUNS", 1500)
    monkeypatch.setattr(store, "GRID", [*store.GRID[:-1], "seed=range(3)"])
    store.fill(str(home))
    assert set(store.resume_and_report(str(home))) == {"Resuming", "Reporting"}
    shutil.rmtree(home / "cache" / "listings")
    monkeypatch.setattr(tracking, "PAGE", 500)
    assert len({run.identity for run in tracking.Tracker().runs("default")}) == store.RUNS


def test_the_smoke_benchmark_fails_outside_a_band_and_without_one():
    bands = pd.DataFrame({"low": 0.4, "high": 0.5}, index=["good", "low", "high", "absent"])
    scores = pd.Series({"good": 0.45, "low": 0.39, "high": 0.51, "absent": float("nan"), "new": 0.45})
    assert [problem.split()[0] for problem in outside_bands(scores, bands)] == [
        "low",
        "high",
        "absent",
        "new",
    ]
