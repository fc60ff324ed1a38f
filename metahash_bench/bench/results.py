"""Stored runs as a table, with one row for each cell that a sweep asked for."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from metahash_bench.bench.inputs import Loader
from metahash_bench.bench.manifest import SUFFIX, planned_runs
from metahash_bench.bench.plan import Planned, method_label
from metahash_bench.bench.settings import Settings
from metahash_bench.bench.store import Store, Stored
from metahash_bench.digest import code_digest
from metahash_bench.errors import InputError, check_choice

SETTINGS = "dataset features protocol method weighting bits imbalance lam seed".split()  # noqa: SIM905
METRICS = (  # noqa: SIM905
    "map map_head map_tail fit_seconds encode_seconds map_strict precision_at_k recall_at_k left_out "
    "distinct_codes collapsed"
).split()
CONTEXT = (  # noqa: SIM905
    "noise variant label status reason truth k database_codes realised_imbalance training_rows "
    "queries_in_training experiment comparison split identity run_id"
).split()
TUNING = " tuning"
SETTLED = ("finished", "skipped")  # the statuses that leave nothing to do


def load_results(experiment: str | None = None, *, outdated: bool = False) -> pd.DataFrame:
    """The current run of each cell, in one experiment or in all. docs/sweeps.md lists the columns.

    A run whose code or data has changed has the status "outdated", and scores only if `outdated` is set.
    """
    store, loader = Store(), Loader()
    names = experiment_names(store)
    if experiment is not None:
        check_choice("experiment", experiment, names)
        names = [experiment]
    tables = [current_results(store, name, planned_runs(store, name), loader, outdated) for name in names]
    return pd.concat(tables, ignore_index=True) if tables else _table([])


def experiment_names(store: Store) -> list[str]:
    return sorted({name.removesuffix(SUFFIX) for name in store.experiments() if not name.endswith(TUNING)})


def latest_runs(store: Store, experiment: str) -> dict[str, Stored]:
    """The run that stands for each identity: the newest that ended."""
    return {run.identity: run for run in reversed(store.runs(experiment)) if run.status != "unfinished"}


def sweep_results(stored: dict[str, Stored], experiment: str, runs: list[Planned]) -> pd.DataFrame:
    """The table of a plan that has just been made."""
    return _table([_row(experiment, run.columns, stored.get(run.identity)) for run in runs])


def current_results(
    store: Store, experiment: str, runs: list[Planned], loader: Loader, outdated: bool = False
) -> pd.DataFrame:
    """The table of plans made earlier, checked against today's code and data, with the external runs."""
    stored, change = latest_runs(store, experiment), _change_finder(loader)
    rows = []
    for run in runs:
        row = _row(experiment, run.columns, stored.get(run.identity))
        if row["status"] != "missing" and (reason := change(run)):
            row |= {"status": "outdated", "reason": reason} | ({} if outdated else dict.fromkeys(METRICS))
        rows.append(row)
    external = {run.tags["cell"]: run for run in stored.values() if run.tags.get("kind") == "external"}
    return _table(
        rows + [_row(experiment, json.loads(run.tags["columns"]), run) for run in external.values()]
    )


def data_at_hand(settings: Settings) -> bool:
    """Whether the data can be opened without a download."""
    if "path" not in settings.dataset:
        return True
    return settings.dataset["path"] is not None and Path(settings.dataset["path"]).exists()


def _change_finder(loader: Loader) -> Callable[[Planned], str]:
    """Data or a plug-in that is no longer where it was cannot be checked, and counts as unchanged."""
    codes: dict[str, str | None] = {}
    broken: set[str] = set()

    def code_now(run: Planned) -> str | None:
        try:
            return code_digest(*run.sources)
        except FileNotFoundError:
            return None
        except (SyntaxError, ModuleNotFoundError):
            return ""

    def change(run: Planned) -> str:
        key = repr(run.sources)
        if key not in codes:
            codes[key] = code_now(run)
        if codes[key] not in (None, run.code):
            return "the code has changed"
        try:
            if run.inputs not in broken and (
                not data_at_hand(run.settings) or loader.inputs(run.settings).digest == run.inputs
            ):
                return ""
        except InputError:
            broken.add(run.inputs)
        return "the data, its features or its split have changed"

    return change


def _row(experiment: str, columns: dict[str, Any], run: Stored | None) -> dict[str, Any]:
    row = columns | {"experiment": experiment, "status": "missing", "reason": ""}
    if run is None:
        return row
    outcome = {"status": run.status, "reason": run.reason, "identity": run.identity, "run_id": run.run_id}
    return row | outcome | {key: run.metrics.get(key) for key in METRICS}


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    # A setting that several methods share, such as a study's step budget, is no part of their names.
    values: dict[tuple[str, str], set[tuple[str, str]]] = {}
    for row in rows:
        for key in row:
            if key.startswith("method."):
                values.setdefault((row["comparison"], key[7:]), set()).add((row["method"], repr(row[key])))
    hidden: dict[str, set[str]] = {}
    for (comparison, key), seen in values.items():
        if (len(seen) > 1 or key == "tuned") and len({value for _, value in seen}) == 1:
            hidden.setdefault(comparison, set()).add(key)
    for row in rows:
        row["label"] = method_label(row, hidden.get(row["comparison"], ()))
        row["settings"] = ";".join(f"{key[7:]}={value}" for key, value in row.items() if key[:7] == "method.")
    table = pd.DataFrame(rows, columns=[*SETTINGS, *METRICS, *CONTEXT, "settings"])
    return table.astype(dict.fromkeys([*METRICS, "lam", "imbalance", "k"], float))
