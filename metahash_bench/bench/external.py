"""Recording codes that were made elsewhere beside our own runs."""

import json
import tempfile
from pathlib import Path

import numpy as np

from metahash_bench.bench import artifacts
from metahash_bench.bench.store import Record, Store, check_experiment, run_lock
from metahash_bench.digest import digest
from metahash_bench.metrics.scores import Scores


def log_external(
    name: str,
    dataset: str,
    bits: int,
    scores: Scores,
    query_codes: np.ndarray,
    db_codes: np.ndarray,
    data_digest: str,
    experiment: str,
) -> str:
    """Return the run's id. Later codes with the same name, labels and bit count take its place in reports."""
    check_experiment(experiment)
    columns = {
        **dict.fromkeys(("weighting", "default_weighting", "variant"), ""),
        **dict.fromkeys(("lam", "imbalance")),
        **dict.fromkeys(("features", "protocol"), "external"),
        "dataset": dataset,
        "method": name,
        "bits": bits,
        "noise": 0,
        "seed": 0,
        "truth": scores.truth,
        "k": scores.k,
        "database_codes": "encoded",
        "comparison": digest(dataset, data_digest, scores.k),
        "split": data_digest,
    }
    cell = digest(columns)
    tags = artifacts.provenance() | {"kind": "external", "cell": cell, "columns": json.dumps(columns)}
    identity = digest(cell, np.asarray(query_codes) > 0, np.asarray(db_codes) > 0)
    record = Record(f"{name} {dataset} {bits}b", identity, params=columns, tags=tags)
    record.metrics = artifacts.score_metrics(scores)
    store = Store()
    with tempfile.TemporaryDirectory() as folder, run_lock(identity):
        artifacts.write_scored(Path(folder), scores, query_codes, db_codes, {})
        earlier = store.runs(experiment, identity)
        run_id = store.write(experiment, record, Path(folder))
        for run in earlier:
            store.discard(run.run_id)
    return run_id
