"""Fit, encode and score. This module and its imports are part of every run's identity."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from metahash_bench.hasher import Hasher
from metahash_bench.metrics.classes import ClassScores, class_scores
from metahash_bench.metrics.scores import Scores, evaluate, evaluate_neighbours


@dataclass(frozen=True)
class Outcome:
    query_codes: np.ndarray
    db_codes: np.ndarray
    scores: Scores
    classes: ClassScores
    fit_seconds: float
    encode_seconds: float


def fit_and_score(
    hasher: Hasher,
    x: Any,
    labels: np.ndarray,
    split: Any,
    *,
    neighbours: np.ndarray | None,
    k: int | None,
    threads: int,
    checkpoint: Path,
) -> Outcome:
    """`x` holds all features or images. The hasher sees no label outside `split.train`."""
    training_rows = _take(x, split.train)
    hasher.warm_up()
    start = time.perf_counter()
    hasher.fit(training_rows, split.train_labels, meta=split.meta, checkpoint=checkpoint)
    fitted = time.perf_counter()

    needed = np.union1d(split.queries, split.database)
    codes = np.zeros((len(labels), hasher.bits), bool)
    codes[needed] = hasher.transform(_take(x, needed))
    query_codes = codes[split.queries]
    if getattr(hasher, "learned_database", False):
        codes[split.train] = hasher.training_codes_
    db_codes = codes[split.database]
    encoded = time.perf_counter()

    query_labels = labels[split.queries]
    if neighbours is None:
        scores = evaluate(query_codes, query_labels, db_codes, labels[split.database], k, threads=threads)
    else:
        scores = evaluate_neighbours(query_codes, db_codes, neighbours, k, threads=threads)
    classes = class_scores(scores.ap, query_labels, split.class_counts)
    return Outcome(query_codes, db_codes, scores, classes, fitted - start, encoded - fitted)


def _take(x: Any, rows: np.ndarray) -> Any:
    if len(rows) == len(x):
        return x
    return x[rows] if isinstance(x, np.ndarray) else x.take(rows)
