"""The default sweep beside the same runs in one process each, and the commands that must feel instant."""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from benchmarks.timing import Row, seconds
from metahash_bench.cli.study import load_study
from metahash_bench.runs.tracking import Tracker
from metahash_bench.spec import RunSpec

# What one process of a hand-written sweep does at the least: fit, score and log, with no table or report.
ONE_RUN = """
import json, sys, tempfile
from pathlib import Path
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.plan import plan
from metahash_bench.runs.worker import Job, do_job
from metahash_bench.spec import RunSpec

(run,) = plan([RunSpec.from_json(json.loads(sys.argv[1]))], Loader())
with tempfile.TemporaryDirectory() as folder:
    job = Job("single", "by hand", force=True, alone=False, environment={}, runs=[run.to_json()])
    (path := Path(folder, "job.json")).write_text(json.dumps(vars(job)))
    do_job(path)
"""


def python(home: str, *words: str) -> float:
    environment = {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"} | {
        "METAHASH_HOME": home
    }
    return seconds(
        lambda: subprocess.run([sys.executable, *words], env=environment, check=True, capture_output=True)
    )


def rows() -> Iterator[Row]:
    by_method: dict[str, list[RunSpec]] = defaultdict(list)
    for settings in load_study("default").specs([]):
        by_method[settings.method].append(settings)
    with tempfile.TemporaryDirectory() as home:
        first, repeat = (python(home, "-m", "metahash_bench", "sweep") for _ in range(2))
        rescored = python(home, "-m", "metahash_bench", "sweep", "protocol.k=1000")
        check_nothing_was_fitted(home)
        one_again = [python(home, "-m", "metahash_bench", "run") for _ in range(2)][1]
        # All the single processes would take half an hour, so one run of each method stands for its others.
        single = sum(
            len(runs) * python(home, "-c", ONE_RUN, json.dumps(runs[len(runs) // 2 - 1].to_json()))
            for runs in by_method.values()
        )
        swept = pd.read_csv(Path(home, "reports", "default", "results.csv"), index_col="identity")["map"]
        check_same_scores(home, swept.groupby(level=0).first())  # `float` has a row for each code length
        instant = {word: python(home, "-m", "metahash_bench", word) for word in ("--help", "list")}
    note = "the peer is scaled up from one run of each method"
    yield Row(
        f"Default sweep, {sum(map(len, by_method.values()))} runs",
        "one process for each run",
        first,
        single,
        10,
        note,
    )
    yield Row("Repeating the finished default sweep", "its first time", repeat, first, 25)
    yield Row("The default sweep again with protocol.k=1000", "its first time", rescored, first, 5)
    yield Row(
        "Repeating one finished run, beside the two sweeps' runs", "a limit of two seconds", one_again, 2.0, 1
    )
    for word, taken in instant.items():
        yield Row(f"metahash-bench {word}", "a limit of one second", taken, 1.0, 1)


def check_nothing_was_fitted(home: str) -> None:
    """A new fit would have its own time."""
    table = pd.read_csv(Path(home, "reports", "default", "results.csv"))
    whole, cut = (sorted(table["fit_seconds"][table["k"].isna() == part]) for part in (True, False))
    if whole != cut:
        raise AssertionError("another cutoff trained again")


def check_same_scores(home: str, swept: pd.Series) -> None:
    with patch.dict(os.environ, METAHASH_HOME=home, MLFLOW_TRACKING_URI=""):
        for run in Tracker().runs("single"):
            if abs(run.metrics["map"] - swept[run.identity]) > 1e-12:
                raise AssertionError(f"{run.name} scores differently in a process of its own")
