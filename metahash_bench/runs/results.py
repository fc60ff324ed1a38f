"""Stored runs as a table, with one row for each cell that a sweep asked for."""

import itertools
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from metahash_bench.limits import check_choice
from metahash_bench.runs.columns import CONTEXT, method_label
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.manifest import current_runs
from metahash_bench.runs.plan import Planned
from metahash_bench.runs.staleness import Staleness
from metahash_bench.runs.tracking import Stored, Tracker
from metahash_bench.spec import AXES, CELL, MEASURES, RunSpec

UNTUNED = " (untuned)"

Row = dict[str, Any]


def load_results(experiment: str | None = None, *, outdated: bool = False) -> pd.DataFrame:
    """The current run of each cell, in one experiment or in all. docs/sweeps.md lists the columns.

    A run whose code or data has changed has the status "outdated", and scores only if `outdated` is set.
    """
    tracker, loader = Tracker(), Loader()
    names = tracker.reportable()
    if experiment is not None:
        check_choice("experiment", experiment, names)
        names = [experiment]
    tables = [current_results(tracker, name, current_runs(tracker, name), loader, outdated) for name in names]
    return pd.concat(tables, ignore_index=True) if tables else _table([])


def planned_results(stored: dict[str, Stored], experiment: str, runs: list[Planned]) -> pd.DataFrame:
    """The table of a plan that has just been made."""
    return _table(_rows(stored, experiment, runs))


def current_results(
    tracker: Tracker, experiment: str, runs: list[Planned], loader: Loader, outdated: bool = False
) -> pd.DataFrame:
    """The table of `runs`, checked against today's code and data, and then of the external runs."""
    stored, staleness = tracker.latest(experiment), Staleness(loader)
    rows = _rows(stored, experiment, runs)
    for run, row in zip(runs, rows, strict=True):
        if row["status"] != "missing" and (reason := staleness.reason(run)):
            row |= {"status": "outdated", "reason": reason, "measures": row["measures"] if outdated else {}}
    external = {run.tags["cell"]: run for run in reversed(stored.values()) if run.external}
    rows += [_row(experiment, json.loads(run.tags["columns"]), run) for run in external.values()]
    return _table(rows)


def read_results(path: Path) -> pd.DataFrame:
    texts = (
        "run_id",
        "identity",
        "status",
        "reason",
        "comparison",
        "split",
        "release",
        "variant",
        "weighting",
    )
    return pd.read_csv(path, converters=dict.fromkeys(texts, str))


def measured(results: pd.DataFrame) -> pd.DataFrame:
    """The columns of scores and times, which stand from `map` up to `comparison`."""
    return results.loc[:, MEASURES[0] : "comparison"].iloc[:, :-1]


def published_runs(path: Path) -> dict[str, Stored]:
    """The rows of a results.csv, by identity."""
    table, texts = read_results(path), ("run_id", "identity", "status", "reason")
    measures = measured(table).to_dict("records")
    tags = ({"versions": f"metahash-bench=={release}"} for release in table.get("release", [""] * len(table)))
    rows = zip(table[list(texts)].to_dict("records"), measures, tags, strict=True)
    return {row["identity"]: Stored(**row, metrics=metrics, tags=own) for row, metrics, own in rows}


def _rows(stored: dict[str, Stored], experiment: str, runs: list[Planned]) -> list[Row]:
    names = _dataset_names(runs)
    return [
        _row(experiment, run.columns | {"dataset": name}, stored.get(run.identity))
        for run, name in zip(runs, names, strict=True)
    ]


def _dataset_names(runs: list[Planned]) -> list[str]:
    """Other data of the same name gets its folders in front, as in clip/features and resnet/features."""
    found = [(run.columns["dataset"], Path(run.spec.dataset.get("path") or "").parts[:-1]) for run in runs]
    twins: dict[str, dict[tuple[str, ...], set[str]]] = defaultdict(lambda: defaultdict(set))
    for run, (name, folders) in zip(runs, found, strict=True):
        twins[name][folders].add(run.columns["comparison"])
    depths = dict.fromkeys(twins, 0)
    for name, places in twins.items():
        if not set.intersection(*places.values()):  # or else they are copies of one data set
            depths[name] = next(n for n in itertools.count(1) if len({f[-n:] for f in places}) == len(places))
    return ["/".join([*folders[max(len(folders) - depths[name], 0) :], name]) for name, folders in found]


def _row(experiment: str, columns: Row, run: Stored | None) -> Row:
    row = {name: getattr(RunSpec, name) for name in AXES} | columns | {"experiment": experiment}
    if run is None:
        return row | {"status": "missing", "reason": "", "measures": {}}
    row["measures"] = {name: value for name, value in run.metrics.items() if "/" not in name}  # no curves
    return row | {name: getattr(run, name) for name in ("status", "reason", "release", "identity", "run_id")}


def _table(rows: list[Row]) -> pd.DataFrame:
    _label(rows)
    measures = [*MEASURES, *sorted({name for row in rows for name in row["measures"]} - {*MEASURES})]
    table = pd.DataFrame([row | row["measures"] for row in rows])
    first = ["dataset", "features", "protocol", *CELL, *measures, "comparison"]
    others = sorted({*table, "k"} - {*first, *CONTEXT, "default_weighting", "sized", "measures"})
    table = table.reindex(columns=[*first, *others, *CONTEXT])
    return table.astype(dict.fromkeys([*measures, "lam", "imbalance", "k"], float))


def _label(rows: list[Row]) -> None:
    """A setting that several methods share, such as a study's step budget, is no part of their labels."""
    values: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
    for row in rows:
        params = {key.removeprefix("method."): row.pop(key) for key in list(row) if key.startswith("method.")}
        row["settings"], row["tuned"] = ";".join(f"{k}={v}" for k, v in params.items()), params.get("tuned")
        for key, value in params.items():
            if not row.get("reference") or f"{key}={value}" in row["variant"].split(";"):
                values[row["comparison"], key].add((row["method"], repr(value)))
    hidden: dict[str, set[str]] = defaultdict(lambda: {"tuned"})
    for (comparison, key), seen in values.items():
        if len(seen) > 1 and len({value for _, value in seen}) == 1:
            hidden[comparison].add(key)
    any_tuned = any(row["tuned"] for row in rows)
    for row in rows:
        mark = UNTUNED if any_tuned and row["tuned"] is False else ""
        row["label"] = method_label(row, hidden[row["comparison"]]) + mark
