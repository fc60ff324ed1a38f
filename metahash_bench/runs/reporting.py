"""Handing stored runs to the report, with their details, pictures and today's class names."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from metahash_bench.data.dataset import Dataset
from metahash_bench.errors import Damaged, InputError
from metahash_bench.report.build import write_report, write_results
from metahash_bench.runs.artifacts import DETAILS
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.manifest import sweep_records
from metahash_bench.runs.plan import Planned
from metahash_bench.runs.tracking import Tracker

ATTACHED = ("results.csv", "report.html", "leaderboard.md", "leaderboard.tex", "leaderboard.csv")


def report_runs(
    tracker: Tracker, experiment: str, results: pd.DataFrame, runs: list[Planned], loader: Loader, folder: Path,
    metric: str = "map", with_details: bool = True,
) -> None:  # fmt: skip
    """Write results.csv and the report of the table of `runs`."""
    stored = {run.run_id: run for run in tracker.latest(experiment).values()}
    specs = {run.identity: run.spec for run in runs}

    def dataset(run_id: str) -> Dataset | None:
        try:
            return loader.dataset(specs[stored[run_id].identity], download=False)
        except (KeyError, InputError):
            return None

    def details(run_id: str) -> dict[str, Any]:
        try:
            found = json.loads(tracker.read(stored[run_id], DETAILS)) if with_details else {}
        except Damaged as error:
            print(f"warning: {error}", file=sys.stderr)
            return {}
        if data := dataset(run_id):  # a class may have been renamed since
            for example in found.get("examples", []):
                example["label"] = data.label(example["query"])
                for hit in example["retrieved"]:
                    hit["label"] = data.label(hit["row"])
        return found

    write_results(results, folder / "results.csv")
    write_report(
        results, folder, title=experiment, details=details, images=lambda run: getattr(dataset(run), "images", None),
        metric=metric,
    )  # fmt: skip


def attach_report(tracker: Tracker, experiment: str, folder: Path) -> None:
    """To the latest sweep in MLflow. Only our own files: the user may keep others in the folder."""
    for sweep in sweep_records(tracker, experiment)[:1]:
        tracker.attach(sweep, {f"report/{name}": (folder / name).read_bytes() for name in ATTACHED})
