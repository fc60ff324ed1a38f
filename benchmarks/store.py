"""Resuming and reporting with 5,000 runs in the store."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from benchmarks.sweep import python
from benchmarks.timing import Row
from metahash_bench.cli.study import Study
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.plan import plan

RUNS = 5000
GRID = ["method=lsh", "bits=range(1,51)", "imbalance=range(1,11)", "seed=range(10)"]
LIMIT_SECONDS = 30.0


def fill(home: str) -> None:
    """Do one run of the grid and copy its record to the others; writing each would take minutes."""
    python(home, "-m", "metahash_bench", "run", "method=lsh", "bits=1")
    with patch.dict(os.environ, METAHASH_HOME=home):
        first, *others = (run.identity for run in plan(Study().specs(GRID), Loader()))
    with closing(sqlite3.connect(Path(home, "mlflow.db"))) as database, database:
        (run_id,) = database.execute("SELECT run_uuid FROM tags WHERE value = ?", (first,)).fetchone()
        for table in ("runs", "params", "tags", "latest_metrics"):
            rows = database.execute(f"SELECT * FROM {table} WHERE run_uuid = ?", (run_id,)).fetchall()
            copies = (
                [new if value in (run_id, first) else value for value in row]
                for new in others
                for row in rows
            )
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", copies)


def resume_and_report(home: str) -> dict[str, float]:
    """The seconds that each takes, after checking that it found every run and repeated none."""
    taken = {}
    for name, words in {"Resuming": ["run", "-m", *GRID], "Reporting": ["report"]}.items():
        taken[name] = python(home, "-m", "metahash_bench", *words)
        table = pd.read_csv(Path(home, "reports", "default", "results.csv"))
        if not (table["map"].count() == table["run_id"].nunique() == RUNS and table["map"].nunique() == 1):
            raise AssertionError(f"{name} missed or repeated runs")
    return taken


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as home:
        fill(home)
        for name, taken in resume_and_report(home).items():
            yield Row(
                f"{name} with {RUNS:,} stored runs",
                f"a limit of {LIMIT_SECONDS:.0f} s",
                taken,
                LIMIT_SECONDS,
                1,
            )
