"""The score stage: from codes to measures. This module and its imports are part of a run's identity."""

import math
import warnings
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from metahash_bench.data.features.cache import cached_features
from metahash_bench.data.matrix import take_rows
from metahash_bench.metrics.blocks import Ranker
from metahash_bench.metrics.classes import class_scores
from metahash_bench.metrics.distances import float_vectors
from metahash_bench.metrics.neighbours import euclidean_neighbours
from metahash_bench.metrics.retrieval import Retrieval, by_label, by_neighbour, with_neighbours
from metahash_bench.metrics.scores import CollapseWarning, Scores, score_cutoffs, score_task
from metahash_bench.metrics.values import Values
from metahash_bench.runs.details import example_queries
from metahash_bench.runs.floats import TOP, Floats, floats_of
from metahash_bench.runs.rankers import rankers
from metahash_bench.spec import RunSpec

if TYPE_CHECKING:
    from metahash_bench.runs.inputs import Inputs

PARTS = ("head", "tail", "seen", "unseen")


def score(
    spec: RunSpec, inputs: "Inputs", codes: tuple[np.ndarray, np.ndarray], hasher: Any, metrics: list[str]
) -> tuple[dict[str, float], dict[str, Any], dict[str, Any]]:
    """The measures, the details for the report, and the arrays that are kept with the codes."""
    dataset, split, protocol = inputs.features.dataset, inputs.split, spec.protocol
    task, kept = _task(inputs, protocol.neighbours, *codes)
    with warnings.catch_warnings(action="ignore", category=CollapseWarning):
        floats = floats_of(spec, inputs, task)
        *before, ranker = rankers(spec, inputs, task, codes, hasher, floats)
        scores, measures = _measured(spec, inputs, ranker, floats, metrics)
        for stage in before:
            measures |= {
                f"{name}_before_rerank": value
                for name, value in _measured(spec, inputs, stage, floats, [])[1].items()
            }
    first = scores[protocol.cutoffs[0]]
    classes = class_scores(first.ap, dataset.labels[split.queries], split.class_counts)
    measures |= first.measures() | {f"map_{part}": getattr(classes, part) for part in PARTS}
    for k in protocol.cutoffs if protocol.cutoffs[1:] else ():
        at = f"_at_{k or 'all'}"
        measures |= {name.removesuffix("_at_k") + at: value for name, value in scores[k].at_cutoff().items()}
    details = {
        **first.curves(),
        "class_names": dataset.class_names,
        "class_counts": split.class_counts.tolist(),
        "class_ap": [None if np.isnan(ap) else ap for ap in classes.ap.tolist()],
        "examples": example_queries(inputs, ranker),
    }
    arrays = {
        "ap": first.ap,
        "k": first.k,
        "neighbours": task.neighbours,
        "unmatched": protocol.unmatched,
        "ranking": _ranking(spec, hasher),
        **kept,
    }
    return {name: value for name, value in measures.items() if not math.isnan(value)}, details, arrays


def _task(
    inputs: "Inputs", neighbours: int, query_codes: np.ndarray, db_codes: np.ndarray
) -> tuple[Retrieval, dict[str, np.ndarray]]:
    """With the arrays from which `metahash-bench score` can make it again."""
    kept = dict(zip(("query_labels", "db_labels"), _scored_labels(inputs), strict=True))
    if inputs.truth == "label":
        task = by_label(query_codes, kept["query_labels"], db_codes, kept["db_labels"])
    else:
        task = by_neighbour(query_codes, db_codes, _neighbours(inputs, neighbours))
    if inputs.copies:
        keys = inputs.features.dataset.row_keys
        kept |= {"query_keys": keys[inputs.split.queries], "db_keys": keys[inputs.split.database]}
    return replace(task, copies=inputs.copies), kept


def _measured(
    spec: RunSpec, inputs: "Inputs", ranker: Ranker, floats: Floats, metrics: list[str]
) -> tuple[dict[int | None, Scores], dict[str, float]]:
    """The scores at each cutoff, and the measures that are taken before re-ranking too."""
    cutoffs = {k: metrics * (k in spec.protocol.cutoffs) for k in (*spec.protocol.cutoffs, TOP)}
    scores = {
        k: own.with_unmatched(spec.protocol.unmatched)
        for k, own in score_cutoffs(ranker, cutoffs, spec.threads).items()
    }
    if isinstance(ranker, Values):
        recall = float(np.nanmean(ranker.recall))
    else:
        task = with_neighbours(ranker.task.take(floats.queries), floats.nearest)
        recall = score_task(task, floats.nearest.shape[1], spec.threads).recall_at_k or 0.0
    first, whole = scores[spec.protocol.cutoffs[0]], np.nansum(floats.ap)
    top = class_scores(
        scores[TOP].precision, inputs.features.dataset.labels[inputs.split.queries], inputs.split.class_counts
    )
    return scores, {
        "map": first.map,
        "share_of_float": float(np.nansum(first.ap[floats.queries]) / whole) if whole else math.nan,
        f"precision_at_{TOP}": scores[TOP].precision_at_k or 0.0,
        f"precision_at_{TOP}_seen": top.seen,
        f"precision_at_{TOP}_unseen": top.unseen,
        f"neighbour_recall_at_{TOP}": recall,
    }


def _ranking(spec: RunSpec, hasher: Any) -> str:
    if hasher is not None and hasher.ranks_by_value:
        return "own"
    return "re-ranked" if spec.protocol.rerank else spec.protocol.ranking


@lru_cache(1)
def _neighbours(inputs: "Inputs", count: int) -> np.ndarray:
    split, x = inputs.split, cached_features(inputs.features.dataset, inputs.features.extractor)
    if inputs.truth == "cosine":
        vectors = float_vectors(x, split.queries, split.database, "cosine")
        queries, database = vectors.queries, vectors.items(np.arange(len(split.database)))
    else:
        queries, database = (take_rows(x, rows) for rows in (split.queries, split.database))
    return euclidean_neighbours(queries, database, count, inputs.copies)


def _scored_labels(inputs: "Inputs") -> list[np.ndarray]:
    """Queries without a label get a class of their own, and such database rows another."""
    labels, spare = inputs.features.dataset.labels, len(inputs.features.dataset.class_names)
    sides = labels[inputs.split.queries], labels[inputs.split.database]
    return [own if own.ndim == 2 else np.where(own < 0, spare + side, own) for side, own in enumerate(sides)]
