"""Bringing what MLflow's UI shows of an experiment into line with its results."""

import pandas as pd

from metahash_bench import __version__
from metahash_bench.digest import digest
from metahash_bench.runs import views
from metahash_bench.runs.columns import marked
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.manifest import current_runs, sweep_records
from metahash_bench.runs.results import current_results
from metahash_bench.runs.summaries import Summary
from metahash_bench.runs.tracking import SUMMARY, Stored, Tracker, run_lock
from metahash_bench.spec import AXES

REPORT = "report/report.html"
SETTINGS = {f"params.{name}": 90 for name in ("dataset", *AXES, "seed")}
SCORES = {f"metrics.{name}": 110 for name in ("map", "map_head", "map_tail", "fit_seconds")}


def present_stored(tracker: Tracker, experiment: str, loader: Loader) -> None:
    """After checking its runs against today's code and data."""
    with run_lock(f"report-{experiment}"):
        runs = current_runs(tracker, experiment)
        present(tracker, experiment, current_results(tracker, experiment, runs, loader))


def present(tracker: Tracker, experiment: str, results: pd.DataFrame) -> None:
    """`results` are all of its current ones. Nothing is written where nothing has changed."""
    sweeps = sweep_records(tracker, experiment)
    if not any(sweep.running for sweep in sweeps):  # its runs may be newer than the results
        _mark(tracker, experiment, results)
    reported = next((sweep for sweep in sweeps if not (sweep.running or sweep.killed)), None)
    rows = results[["dataset", "label", "status", "run_id"]].to_csv()

    def state() -> str:
        summaries = sorted(run.run_id for run in tracker.runs(experiment + SUMMARY))
        return digest(rows, summaries, reported and reported.run_id, __version__)

    if not sweeps or sweeps[0].tags.get("shown") != state():
        _renew(tracker, experiment + SUMMARY, summary := Summary.of(results))
        counts = ", ".join(
            f"{count:,} {status}" for status, count in results["status"].value_counts().items()
        )
        _describe(tracker, experiment, summary, counts, reported)
        for sweep in sweeps[:1]:
            tracker.tag(sweep, {"shown": state()})


def _mark(tracker: Tracker, experiment: str, results: pd.DataFrame) -> None:
    states = dict(zip(results["run_id"], results["status"].replace("finished", "current"), strict=True))
    for run in tracker.runs(experiment):
        state = states.get(run.run_id, "outdated")
        if run.status != "unfinished" and run.tags.get("state") != state:
            tracker.tag(run, {"state": state, "mlflow.runName": marked(run.name, state)})


def _renew(tracker: Tracker, experiment: str, summary: Summary) -> None:
    tracker.experiment_id(experiment)  # restores it with its runs, if it was deleted
    stored = tracker.runs(experiment)
    wanted = {record.identity: record for record in summary.records.values()}
    kept = {run.identity: run for run in stored if run.status == "finished" and run.identity in wanted}
    tracker.discard([run for run in stored if kept.get(run.identity) is not run])
    for identity in wanted.keys() - kept.keys():
        tracker.write(experiment, wanted[identity])


def _describe(
    tracker: Tracker, experiment: str, summary: Summary, counts: str, report: Stored | None
) -> None:
    own, summarised = tracker.experiment_id(experiment), tracker.experiment_id(experiment + SUMMARY)
    links = {"Results": views.address(summarised)}
    links |= {"Charts": views.address(summarised, "charts")} if summary.lines else {}
    if report:
        links["Report"] = views.file_address(tracker.experiment_id(report.experiment), report.run_id, REPORT)
    links["Single runs"] = views.address(own)
    runs = views.table_view("tags.state = 'current'", "map", SCORES | SETTINGS, 420)
    tracker.tag_experiment(experiment, runs | views.description(links, f"Runs: {counts}."))

    order, scores = next(iter(summary.scores), "mAP"), summary.scores
    scores = scores if len(summary.settings) < 3 else [key for key in scores if "/mAP" in key]
    columns = {f"metrics.{key}": 55 + 7 * len(key) for key in scores}
    columns |= {"params.at": 260} if len(summary.settings) == 1 else {}
    text = f"Runs: {counts}. Scores are means over seeds, in percent, for {'; '.join(summary.settings)}."
    tags = views.table_view("tags.kind = 'row'", order, columns, 250)
    tags |= views.chart_view(order, summary.lines, "tags.drawn = 'yes'")
    tracker.tag_experiment(experiment + SUMMARY, tags | views.description(links, text[:1500]))
