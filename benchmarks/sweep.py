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
from metahash_bench.bench.settings import Settings
from metahash_bench.bench.store import Store
from metahash_bench.cli.study import load_study

# What one process of a hand-written sweep does at the least: fit, score and log, with no table or report.
ONE_RUN = """
import json, sys, tempfile
from pathlib import Path
from metahash_bench.bench.inputs import Loader
from metahash_bench.bench.plan import plan
from metahash_bench.bench.settings import Settings
from metahash_bench.bench.worker import do_job, write_job

with tempfile.TemporaryDirectory() as folder:
    job = Path(folder, "job.json")
    write_job(job, "single", plan([Settings(**json.loads(sys.argv[1]))], Loader()), [], False)
    do_job(job)
"""


def python(home: str, *words: str) -> float:
    environment = {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"} | {
        "METAHASH_HOME": home
    }
    return seconds(
        lambda: subprocess.run([sys.executable, *words], env=environment, check=True, capture_output=True)
    )


def rows() -> Iterator[Row]:
    by_method: dict[str, list[Settings]] = defaultdict(list)
    for settings in load_study("default").settings([]):
        by_method[settings.method].append(settings)
    with tempfile.TemporaryDirectory() as home:
        first, repeat = (python(home, "-m", "metahash_bench", "sweep") for _ in range(2))
        # All the single processes would take half an hour, so one run of each method stands for its others.
        single = sum(
            len(runs) * python(home, "-c", ONE_RUN, json.dumps(vars(runs[len(runs) // 2 - 1])))
            for runs in by_method.values()
        )
        swept = pd.read_csv(Path(home, "reports", "default", "results.csv"), index_col="identity")["map"]
        check_same_scores(home, swept)
        instant = {word: python(home, "-m", "metahash_bench", word) for word in ("--help", "list")}
    note = "the peer is scaled up from one run of each method"
    yield Row(f"Default sweep, {len(swept)} runs", "one process for each run", first, single, 10, note)
    yield Row("Repeating the finished default sweep", "its first time", repeat, first, 10)
    for word, taken in instant.items():
        yield Row(f"metahash-bench {word}", "a limit of one second", taken, 1.0, 1)


def check_same_scores(home: str, swept: pd.Series) -> None:
    with patch.dict(os.environ, METAHASH_HOME=home, MLFLOW_TRACKING_URI=""):
        for run in Store().runs("single"):
            if abs(run.metrics["map"] - swept[run.identity]) > 1e-12:
                raise AssertionError(f"{run.name} scores differently in a process of its own")
