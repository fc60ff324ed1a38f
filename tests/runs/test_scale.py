import shutil

import pandas as pd

from benchmarks.smoke import outside_bands
from benchmarks.store import RUNS, fill, resume_and_report
from metahash_bench.runs import tracking


def test_none_of_five_thousand_runs_is_missed(store_ready, home, monkeypatch):
    fill(str(home))
    assert set(resume_and_report(str(home))) == {"Resuming", "Reporting"}
    shutil.rmtree(home / "cache" / "listings")
    monkeypatch.setattr(tracking, "PAGE", 2000)
    assert len({run.identity for run in tracking.Tracker().runs("default")}) == RUNS


def test_the_smoke_benchmark_fails_outside_a_band_and_without_one():
    bands = pd.DataFrame({"low": 0.4, "high": 0.5}, index=["good", "low", "high", "absent"])
    scores = pd.Series({"good": 0.45, "low": 0.39, "high": 0.51, "absent": float("nan"), "new": 0.45})
    assert [problem.split()[0] for problem in outside_bands(scores, bands)] == [
        "low",
        "high",
        "absent",
        "new",
    ]
