"""The score stage: from codes to measures. This module and its imports are part of a run's identity."""

import math
import warnings
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from metahash_bench.data.features.cache import cached_features
from metahash_bench.data.matrix import take_rows
from metahash_bench.metrics.classes import class_scores
from metahash_bench.metrics.neighbours import euclidean_neighbours
from metahash_bench.metrics.retrieval import by_label, by_neighbour
from metahash_bench.metrics.scores import CollapseWarning, score_task
from metahash_bench.runs.details import example_queries
from metahash_bench.spec import RunSpec

if TYPE_CHECKING:
    from metahash_bench.runs.inputs import Inputs

PARTS = ("head", "tail", "seen", "unseen")


def score(
    spec: RunSpec, inputs: "Inputs", query_codes: np.ndarray, db_codes: np.ndarray, metrics: list[str]
) -> tuple[dict[str, float], dict[str, Any], dict[str, Any]]:
    """The measures, the details for the report, and the arrays that are kept with the codes."""
    dataset, split, protocol = inputs.features.dataset, inputs.split, spec.protocol
    kept = dict(zip(("query_labels", "db_labels"), _scored_labels(inputs), strict=True))
    if inputs.truth == "euclidean":
        task = by_neighbour(query_codes, db_codes, _neighbours(inputs, protocol.neighbours))
    else:
        task = by_label(query_codes, kept["query_labels"], db_codes, kept["db_labels"])
    if inputs.copies:
        task = replace(task, copies=inputs.copies)
        kept |= {"query_keys": dataset.row_keys[split.queries], "db_keys": dataset.row_keys[split.database]}
    with warnings.catch_warnings(action="ignore", category=CollapseWarning):
        first, *others = (
            score_task(task, k, spec.threads, metrics).with_unmatched(protocol.unmatched)
            for k in protocol.cutoffs
        )
    classes = class_scores(first.ap, dataset.labels[split.queries], split.class_counts)
    measures = first.measures() | {f"map_{part}": getattr(classes, part) for part in PARTS}
    for scores in [first, *others] if others else []:
        at = f"_at_{scores.k or 'all'}"
        measures |= {name.removesuffix("_at_k") + at: value for name, value in scores.at_cutoff().items()}
    details = {
        **first.curves(),
        "class_names": dataset.class_names,
        "class_counts": split.class_counts.tolist(),
        "class_ap": [None if np.isnan(ap) else ap for ap in classes.ap.tolist()],
        "examples": example_queries(inputs, task),
    }
    arrays = {
        "ap": first.ap,
        "k": first.k,
        "neighbours": task.neighbours,
        "unmatched": protocol.unmatched,
        **kept,
    }
    return {name: value for name, value in measures.items() if not math.isnan(value)}, details, arrays


@lru_cache(1)
def _neighbours(inputs: "Inputs", count: int) -> np.ndarray:
    x = cached_features(inputs.features.dataset, inputs.features.extractor)
    queries, database = (take_rows(x, rows) for rows in (inputs.split.queries, inputs.split.database))
    return euclidean_neighbours(queries, database, count, inputs.copies)


def _scored_labels(inputs: "Inputs") -> list[np.ndarray]:
    """Queries without a label get a class of their own, and such database rows another."""
    labels, spare = inputs.features.dataset.labels, len(inputs.features.dataset.class_names)
    sides = labels[inputs.split.queries], labels[inputs.split.database]
    return [own if own.ndim == 2 else np.where(own < 0, spare + side, own) for side, own in enumerate(sides)]
