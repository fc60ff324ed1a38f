"""Average precision per class, and for the largest and the smallest classes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.data.labels import has_label


@dataclass(frozen=True, eq=False)
class ClassScores:
    """`ap` is NaN for a class without a scored query; `head` and `tail` are if all their classes are."""

    ap: np.ndarray
    head: float
    tail: float
    seen: float  # these two are means over queries, and NaN unless some query is unseen
    unseen: float


def class_scores(ap: np.ndarray, query_labels: np.ndarray, class_counts: ArrayLike) -> ClassScores:
    """Average the queries' AP by class, then over the largest and the smallest third of the classes.

    Labels are class numbers or multi-hot rows. `class_counts` holds the training rows of each class;
    of two classes with equal counts, the one with the lower number is taken as the larger. A class
    without training rows is unseen, and in neither third. So is a query that has such a class.
    """
    counts = np.asarray(class_counts, np.int64)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    scored = ~np.isnan(ap) & has_label(query_labels)
    labels, ap = query_labels[scored], ap[scored]
    rows, classes = np.nonzero(labels) if labels.ndim == 2 else (np.arange(len(labels)), labels)
    queries = np.bincount(classes, minlength=len(counts))
    per_class = np.bincount(classes, ap[rows], len(counts)) / np.where(queries, queries, np.nan)
    third, is_new = max(1, len(order) // 3), np.isin(np.arange(len(ap)), rows[counts[classes] == 0])
    kinds = (_mean(ap[mask]) if is_new.any() else math.nan for mask in (~is_new, is_new))
    return ClassScores(per_class, _mean(per_class[order[:third]]), _mean(per_class[order[-third:]]), *kinds)


def _mean(values: np.ndarray) -> float:
    return math.nan if np.isnan(values).all() else float(np.nanmean(values))
