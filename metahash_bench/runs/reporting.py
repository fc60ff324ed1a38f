"""Handing an experiment's runs to the report, with their details, pictures and today's class names."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.collection import Images
from metahash_bench.errors import Damaged, InputError
from metahash_bench.progress import say
from metahash_bench.report.build import write_report, write_results
from metahash_bench.runs.artifacts import DETAILS
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.manifest import sweep_records
from metahash_bench.runs.plan import Planned
from metahash_bench.runs.tracking import Stored, Tracker
from metahash_bench.storage import home

ATTACHED = ("results.csv", "report.html", "leaderboard.md", "leaderboard.tex", "leaderboard.csv")


@dataclass
class Reporter:
    tracker: Tracker
    experiment: str
    runs: list[Planned]
    loader: Loader

    def write(
        self, results: pd.DataFrame, out: Path | None, metric: str = "map", titled: bool = True
    ) -> Path:
        """Write the table of `runs` and its report, say where, and return that folder."""
        folder = out or home() / "reports" / self.experiment
        write_results(results, folder / "results.csv")
        page = write_report(results, folder, self.experiment, self.details, self.images, metric, titled)
        print(f"\nresults: {folder / 'results.csv'}\nreport:  {page}")
        return folder

    def attach(self, folder: Path) -> None:
        """To the latest sweep in MLflow. Only our own files: the user may keep others in the folder."""
        for sweep in sweep_records(self.tracker, self.experiment)[:1]:
            self.tracker.attach(sweep, {f"report/{name}": (folder / name).read_bytes() for name in ATTACHED})

    @cached_property
    def _stored(self) -> dict[str, Stored]:
        return {run.run_id: run for run in self.tracker.runs(self.experiment)}

    def _dataset(self, run_id: str) -> Dataset | None:
        try:
            spec = next(run.spec for run in self.runs if run.identity == self._stored[run_id].identity)
            return self.loader.dataset(spec, download=False)
        except StopIteration, InputError:
            return None

    def images(self, run_id: str) -> Images | None:
        return dataset.images if (dataset := self._dataset(run_id)) else None

    def details(self, run_id: str) -> dict[str, Any]:
        try:
            details = json.loads(self.tracker.read(self._stored[run_id], DETAILS))
        except Damaged as error:
            say(f"warning: {error}")
            return {}
        if dataset := self._dataset(run_id):  # a class may have been renamed since
            for example in details.get("examples", []):
                example["label"] = dataset.label(example["query"])
                for hit in example["retrieved"]:
                    hit["label"] = dataset.label(hit["row"])
        return details
