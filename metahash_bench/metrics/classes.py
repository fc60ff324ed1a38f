"""Average precision per class, and for the largest and the smallest classes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class ClassScores:
    """`ap` is NaN for a class without a scored query; `head` and `tail` are if all their classes are."""

    ap: np.ndarray
    head: float
    tail: float


def class_scores(ap: np.ndarray, query_labels: np.ndarray, class_counts: ArrayLike) -> ClassScores:
    """Average the queries' AP by class, then over the largest and the smallest third of the classes.

    Labels are class numbers or multi-hot rows. `class_counts` holds the training rows of each class;
    of two classes with equal counts, the one with the lower number is taken as the larger.
    """
    order = np.argsort(-np.asarray(class_counts, np.int64), kind="stable")
    scored = ~np.isnan(ap)
    labels = query_labels[scored]
    rows, classes = np.nonzero(labels) if labels.ndim == 2 else (np.arange(len(labels)), labels)
    queries = np.bincount(classes, minlength=len(order))
    per_class = np.bincount(classes, ap[scored][rows], len(order)) / np.where(queries, queries, np.nan)
    third = max(1, len(order) // 3)
    return ClassScores(per_class, _mean(per_class[order[:third]]), _mean(per_class[order[-third:]]))


def _mean(values: np.ndarray) -> float:
    return math.nan if np.isnan(values).all() else float(np.nanmean(values))
