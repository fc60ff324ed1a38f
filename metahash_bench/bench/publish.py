"""Printing a table of stored runs, and writing its results.csv and report."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

from metahash_bench.bench.artifacts import DETAILS, read_json
from metahash_bench.bench.inputs import Loader
from metahash_bench.bench.plan import Planned
from metahash_bench.bench.results import data_at_hand
from metahash_bench.bench.store import Store, run_lock
from metahash_bench.data.images import Images
from metahash_bench.report.build import write_report, write_results
from metahash_bench.report.tables import console_table
from metahash_bench.storage import home

ATTACHED = ("results.csv", "report.html", "leaderboard.md", "leaderboard.tex", "leaderboard.csv")


def publish(
    store: Store,
    experiment: str,
    results: pd.DataFrame,
    runs: list[Planned],
    loader: Loader,
    folder: Path | None,
    sweep_id: str | None = None,
) -> None:
    """With `sweep_id`, the page and tables are also attached to that sweep in MLflow."""
    settings = {run.identity: run.settings for run in runs}
    identities = dict(zip(results["run_id"], results["identity"], strict=True))

    def images(run_id: str) -> Images | None:
        found = settings.get(identities[run_id])
        # A sweep has its data loaded; a later report must not start a download for a few thumbnails.
        if found is None or not (loader.has(found) or data_at_hand(found)):
            return None
        return loader.dataset(found).images

    print(console_table(results), flush=True)
    folder = folder or home() / "reports" / experiment
    with run_lock(f"report-{experiment}"):
        write_results(results, folder / "results.csv")
        page = write_report(
            results,
            folder,
            title=experiment,
            details=lambda run: read_json(store, run, DETAILS),
            images=images,
        )
        if sweep_id:
            # Only our own files: the folder may be one in which the user keeps others.
            with tempfile.TemporaryDirectory() as copies:
                for name in ATTACHED:
                    shutil.copy(folder / name, copies)
                store.attach(sweep_id, Path(copies), "report")
    print(f"\nresults: {folder / 'results.csv'}\nreport:  {page}")
