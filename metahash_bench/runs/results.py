"""Stored runs as a table, with one row for each cell that a sweep asked for."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import pandas as pd

from metahash_bench.errors import InputError, Unavailable
from metahash_bench.limits import check_choice
from metahash_bench.runs.columns import CONTEXT, method_label
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.manifest import current_runs
from metahash_bench.runs.plan import Code, Planned
from metahash_bench.runs.tracking import Stored, Tracker
from metahash_bench.spec import AXES, CELL, MEASURES, RunSpec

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
    tables = [
        current_results(tracker, name, current_runs(tracker, name), loader, outdated=outdated)
        for name in names
    ]
    return pd.concat(tables, ignore_index=True) if tables else _table([])


def planned_results(stored: dict[str, Stored], experiment: str, runs: list[Planned]) -> pd.DataFrame:
    """The table of a plan that has just been made."""
    return _table(_rows(stored, experiment, runs))


def published_runs(path: Path) -> dict[str, Stored]:
    """The rows of a results.csv, by identity. Its measures stand between `map` and `comparison`."""
    table = (
        pd.read_csv(
            path,
            dtype={"run_id": str, "identity": str},
            converters={"reason": str},
            float_precision="round_trip",
        )
        if path.exists()
        else pd.DataFrame()
    )
    measures = table.loc[:, MEASURES[0] : "comparison"].columns[:-1] if len(table) else []
    return {
        row["identity"]: Stored(
            row["run_id"],
            row["identity"],
            row["status"],
            row["reason"],
            {name: row[name] for name in measures},
        )
        for row in table.to_dict("records")
    }


def current_results(
    tracker: Tracker, experiment: str, runs: list[Planned], loader: Loader, *, outdated: bool = False
) -> pd.DataFrame:
    """The table of `runs`, checked against today's code and data, and then of the external runs."""
    stored, change = tracker.latest(experiment), _change_finder(loader)
    rows = _rows(stored, experiment, runs)
    for run, row in zip(runs, rows, strict=True):
        if row["status"] != "missing" and (reason := change(run)):
            row |= {"status": "outdated", "reason": reason}
            row |= {} if outdated else dict.fromkeys(_measures(stored[run.identity]))
    external = {
        run.tags["cell"]: run for run in reversed(stored.values()) if run.tags.get("kind") == "external"
    }
    return _table(
        rows + [_row(experiment, json.loads(run.tags["columns"]), run) for run in external.values()]
    )


def _change_finder(loader: Loader) -> Callable[[Planned], str]:
    codes: dict[str, bool] = {}
    data: dict[str, bool] = {}

    def code_changed(code: Code) -> bool:
        if repr(code) not in codes:
            codes[repr(code)] = code.changed()
        return codes[repr(code)]

    def data_changed(run: Planned) -> bool:
        try:
            return loader.inputs(run.spec, download=False).digest != run.inputs
        except Unavailable:  # only the code that would read it can be checked
            return code_changed(run.code["inputs"])
        except InputError:
            return True

    def change(run: Planned) -> str:
        if code_changed(run.code["fit"]) or code_changed(run.code["score"]):
            return "the code has changed"
        if (key := run.inputs + repr(run.spec.dataset)) not in data:
            data[key] = data_changed(run)
        return "the data, its features or its split have changed" if data[key] else ""

    return change


def _rows(stored: dict[str, Stored], experiment: str, runs: list[Planned]) -> list[Row]:
    rows = [_row(experiment, run.columns, stored.get(run.identity)) for run in runs]
    paths: dict[str, dict[str, str]] = defaultdict(dict)
    for run in runs:
        if run.spec.dataset.get("path"):
            paths[run.columns["dataset"]].setdefault(run.spec.dataset["path"], run.columns["comparison"])
    for run, row in zip(runs, rows, strict=True):
        if len({*(twins := paths[row["dataset"]]).values()}) > 1 and run.spec.dataset.get("path"):
            row["dataset"] = _with_folders(row["dataset"], run.spec.dataset["path"], twins)
    return rows


def _with_folders(name: str, path: str, twins: Collection[str]) -> str:
    """As in clip/features and resnet/features: the name behind the folders that tell it from its twins."""
    folders = [Path(twin).parts[:-1] for twin in twins]
    depth = next((n for n in range(1, 99) if len({parts[-n:] for parts in folders}) == len({*folders})), 1)
    return "/".join([*Path(path).parts[:-1][-depth:], name])


def _measures(run: Stored) -> Row:
    return {name: value for name, value in run.metrics.items() if "/" not in name}  # the others are curves


def _row(experiment: str, columns: Row, run: Stored | None) -> Row:
    row = {name: getattr(RunSpec, name) for name in AXES} | columns | {"experiment": experiment}
    if run is None:
        return row | {"status": "missing", "reason": ""}
    outcome = {"status": run.status, "reason": run.reason, "identity": run.identity, "run_id": run.run_id}
    return row | outcome | _measures(run) | {"measured": sorted(_measures(run))}


def _table(rows: list[Row]) -> pd.DataFrame:
    # A setting that several methods share, such as a study's step budget, is no part of their names.
    values: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
    for row in rows:
        params = {key.removeprefix("method."): row.pop(key) for key in list(row) if key.startswith("method.")}
        row["settings"], row["tuned"] = ";".join(f"{k}={v}" for k, v in params.items()), params.get("tuned")
        for key, value in params.items():
            values[row["comparison"], key].add((row["method"], repr(value)))
    hidden: dict[str, set[str]] = defaultdict(lambda: {"tuned"})
    for (comparison, key), seen in values.items():
        if len(seen) > 1 and len({value for _, value in seen}) == 1:
            hidden[comparison].add(key)
    any_tuned = any(row["tuned"] for row in rows)
    for row in rows:
        row["label"] = method_label(row, hidden[row["comparison"]]) + " (untuned)" * (
            any_tuned and row["tuned"] is False
        )
    table = pd.DataFrame(rows)
    measures = dict.fromkeys(
        [*MEASURES, *(name for names in table.get("measured", pd.Series()).dropna() for name in names)]
    )
    first = ["dataset", "features", "protocol", *CELL, *measures, "comparison"]
    others = sorted({*table, "k"} - {*first, *CONTEXT, "default_weighting", "measured"})
    table = table.reindex(columns=[*first, *others, *CONTEXT])
    return table.astype(dict.fromkeys([*measures, "lam", "imbalance", "k"], float))
