"""Recording codes that were made elsewhere beside our own runs."""

import json

import numpy as np

from metahash_bench.data.labels import encode_labels
from metahash_bench.digest import digest
from metahash_bench.metrics.scores import Scores
from metahash_bench.runs import artifacts
from metahash_bench.runs.tracking import Record, Tracker, check_experiment, run_lock


def log_external(
    name: str,
    dataset: str,
    experiment: str,
    scores: Scores,
    arrays: list[np.ndarray],
    unmatched: str = "left_out",
) -> str:
    """Return the run's id. Later codes with the same name, labels and bit count take its place in reports."""
    check_experiment(experiment)
    query_codes, query_labels, db_codes, db_labels = arrays
    labels, count = encode_labels(query_labels, db_labels)[0], len(query_labels)
    canonical = labels
    if labels.ndim == 1:  # by each class's first row, so that the same labels in any file format are alike
        _, first_rows, classes = np.unique(labels, return_index=True, return_inverse=True)
        canonical = first_rows[classes]
    data = digest(count, canonical) if scores.truth == "label" else digest(count, canonical, scores.truth)
    columns = {
        **dict.fromkeys(("weighting", "default_weighting", "variant"), ""),
        **dict.fromkeys(("lam", "imbalance")),
        **dict.fromkeys(("features", "protocol"), "external"),
        "dataset": dataset,
        "method": name,
        "bits": db_codes.shape[1],
        "noise": 0,
        "seed": 0,
        "truth": scores.truth,
        "k": scores.k,
        "database_codes": "encoded",
        "comparison": digest(dataset, data, scores.k),
        "split": data,
    }
    if unmatched == "zero":
        columns |= {"unmatched": unmatched, "comparison": digest(columns["comparison"], unmatched)}
    tags = {"kind": "external", "state": "current", "cell": digest(columns), "columns": json.dumps(columns)}
    tags |= artifacts.provenance()
    identity = digest(tags["cell"], query_codes, db_codes)
    kept: dict[str, object] = {
        "query_labels": labels[:count],
        "db_labels": labels[count:],
        "ap": scores.ap,
        "k": scores.k,
    }
    kept["unmatched"] = unmatched
    files = {
        artifacts.CODES: artifacts.codes_file(query_codes, db_codes, **kept),
        artifacts.DETAILS: json.dumps(scores.curves()).encode(),
    }
    measures = scores.measures() | {"bytes": -(-db_codes.shape[1] // 8)}
    record = Record(f"{name} {dataset} {columns['bits']}b", identity, columns, tags, files, measures)
    tracker = Tracker()
    with run_lock(identity):
        earlier = [run for run in tracker.runs(experiment) if run.identity == identity]
        run_id = tracker.write(experiment, record)
        tracker.discard(earlier)
    return run_id
