"""The score stage: from codes to measures. This module and its imports are part of a run's identity."""

import math
import warnings
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from metahash_bench.data.features.cache import cached_features
from metahash_bench.metrics.classes import class_scores
from metahash_bench.metrics.neighbours import euclidean_neighbours
from metahash_bench.metrics.retrieval import by_label, by_neighbour
from metahash_bench.metrics.scores import CollapseWarning, score_task
from metahash_bench.runs.details import example_queries
from metahash_bench.spec import RunSpec

if TYPE_CHECKING:
    from metahash_bench.runs.inputs import Inputs


def score(
    spec: RunSpec, inputs: "Inputs", query_codes: np.ndarray, db_codes: np.ndarray, metrics: list[str]
) -> tuple[dict[str, float], dict[str, Any], dict[str, Any]]:
    """The measures, the details for the report, and the arrays that are kept with the codes."""
    dataset, split, protocol = inputs.features.dataset, inputs.split, spec.protocol
    query_labels = dataset.labels[split.queries]
    if protocol.truth == "euclidean":
        task = by_neighbour(query_codes, db_codes, _neighbours(inputs, protocol.neighbours))
    else:
        task = by_label(query_codes, query_labels, db_codes, dataset.labels[split.database])
    with warnings.catch_warnings(action="ignore", category=CollapseWarning):
        first, *others = (score_task(task, k, spec.threads, metrics) for k in protocol.cutoffs)
    classes = class_scores(first.ap, query_labels, split.class_counts)
    measures = first.measures() | {"map_head": classes.head, "map_tail": classes.tail}
    for scores in [first, *others] if others else []:
        at = f"_at_{scores.k or 'all'}"
        measures |= {name.removesuffix("_at_k") + at: value for name, value in scores.at_cutoff().items()}
    details = {
        **first.curves(),
        "class_names": dataset.class_names,
        "class_counts": split.class_counts.tolist(),
        "class_ap": [None if np.isnan(ap) else ap for ap in classes.ap.tolist()],
        "examples": example_queries(inputs, query_codes, db_codes, task.neighbours),
    }
    arrays = {"ap": first.ap, "k": first.k, "neighbours": task.neighbours}
    return {name: value for name, value in measures.items() if not math.isnan(value)}, details, arrays


@lru_cache(1)
def _neighbours(inputs: "Inputs", count: int) -> np.ndarray:
    x = cached_features(inputs.features.dataset, inputs.features.extractor)
    return euclidean_neighbours(x[inputs.split.queries], x[inputs.split.database], count)
