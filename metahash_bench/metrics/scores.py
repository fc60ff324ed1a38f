"""Retrieval scores of binary codes, as exact means over all orders of items at equal Hamming distance."""

import warnings
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.errors import InputError, check_number
from metahash_bench.metrics import ties
from metahash_bench.metrics.distinct import first_equal
from metahash_bench.metrics.histograms import Histograms
from metahash_bench.metrics.retrieval import Retrieval, by_label, by_neighbour


class CollapseWarning(UserWarning):
    """The database has too few different codes to tell its classes apart."""


@dataclass(frozen=True, eq=False)
class Scores:
    """Means over the queries that have a relevant item in the database; the others are `left_out`.

    With `k`, `map` and `ap` divide by the hits in the top k, and `map_strict` by min(k, relevant).
    """

    map: float
    ap: np.ndarray = field(repr=False)  # per query; NaN if left out
    map_strict: float
    k: int | None
    truth: Literal["label", "euclidean"]
    left_out: int
    precision_at_k: float | None
    recall_at_k: float | None
    radius_precision: np.ndarray = field(repr=False)  # for the radii 0..bits
    radius_recall: np.ndarray = field(repr=False)
    distinct_codes: int
    collapsed: bool


def evaluate(
    query_codes: ArrayLike,
    query_labels: ArrayLike,
    db_codes: ArrayLike,
    db_labels: ArrayLike,
    k: int | None = None,
    *,
    threads: int | None = None,
) -> Scores:
    """Score the Hamming ranking of the database, or its top `k`. An item that shares a label is relevant.

    Codes are bool, 0/1 or ±1, of shape (n, bits). Labels are a number or text per row, or multi-hot rows.
    """
    _check(k, threads)
    return _score(by_label(query_codes, query_labels, db_codes, db_labels), k, threads)


def evaluate_neighbours(
    query_codes: ArrayLike,
    db_codes: ArrayLike,
    neighbours: ArrayLike,
    k: int | None = None,
    *,
    threads: int | None = None,
) -> Scores:
    """Like `evaluate`, with the database rows `neighbours[q]` as the relevant items of query q."""
    _check(k, threads)
    return _score(by_neighbour(query_codes, db_codes, neighbours), k, threads)


def map_bounds(
    query_codes: ArrayLike,
    query_labels: ArrayLike,
    db_codes: ArrayLike,
    db_labels: ArrayLike,
    k: int | None = None,
    *,
    threads: int | None = None,
) -> tuple[float, float]:
    """The lowest and the highest `map` that ordering each query's ties could give."""
    _check(k, threads)
    task = by_label(query_codes, query_labels, db_codes, db_labels)
    histograms, depth = Histograms(task), _depth(task, k)
    harmonic = ties.harmonic_numbers(depth)

    def use(_: slice, found: np.ndarray, relevant: np.ndarray) -> np.ndarray:
        bounds = np.empty((len(found), 2))
        ties.fill_bounds(found, relevant, depth, harmonic, bounds)
        return np.where(relevant.any(axis=1, keepdims=True), bounds, np.nan)

    worst, best = _means(np.concatenate(list(histograms.map(use, threads)))[histograms.inverse])
    return worst, best


def _check(k: int | None, threads: int | None) -> None:
    for name, value in (("k", k), ("threads", threads)):
        if value is not None:
            check_number(name, value, 1, whole=True)


def _depth(task: Retrieval, k: int | None) -> int:
    return len(task.database) if k is None else min(int(k), len(task.database))


def _score(task: Retrieval, k: int | None, threads: int | None) -> Scores:
    histograms, depth = Histograms(task), _depth(task, k)
    harmonic = ties.harmonic_numbers(depth)
    values = np.full((len(histograms.rows), 4), np.nan)

    def use(block: slice, found: np.ndarray, relevant: np.ndarray) -> np.ndarray:
        sums = np.zeros((2, task.bits + 1))
        ties.fill_means(found, relevant, depth, harmonic, histograms.repeats[block], values[block], sums)
        return sums

    curves = sum(histograms.map(use, threads), np.zeros((2, task.bits + 1)))
    per_query = values.take(histograms.inverse, axis=0)
    mean_ap, strict, precision, recall = _means(per_query)
    ap = per_query[:, 0].clip(0, 1)
    left_out = int(np.isnan(ap).sum())
    curves /= len(ap) - left_out
    distinct, collapsed = _collapse(task, histograms.class_sizes())
    return Scores(
        map=mean_ap,
        ap=ap,
        map_strict=strict,
        k=None if k is None else int(k),
        truth="label" if task.neighbours is None else "euclidean",
        left_out=left_out,
        precision_at_k=None if k is None else precision,
        recall_at_k=None if k is None else recall,
        radius_precision=curves[0],
        radius_recall=curves[1],
        distinct_codes=distinct,
        collapsed=collapsed,
    )


def _means(per_query: np.ndarray) -> list[float]:
    scored = ~np.isnan(per_query[:, 0])
    if not scored.any():
        raise InputError("no query shares a label with any database item; label both sides the same way")
    return [min(float(column[scored].mean()), 1.0) for column in per_query.T]


def _collapse(task: Retrieval, class_sizes: np.ndarray) -> tuple[int, bool]:
    """Count the database's codes, and warn if they fall far short of one code per class."""
    uses, size = np.bincount(first_equal(task.database.codes)), len(task.database)
    distinct, commonest = int(np.count_nonzero(uses)), int(uses.max())
    fair_share = max(int(class_sizes.max()), size >> task.bits)
    collapsed = 2 * distinct < min(len(class_sizes), 2**task.bits) or 2 * commonest > size + fair_share
    if collapsed:
        message = (
            f"the codes have collapsed: {size:,} database items have {distinct:,} distinct "
            f"code{'s' * (distinct > 1)}, and {commonest / size:.0%} share one"
        )
        warnings.warn(message, CollapseWarning, stacklevel=4)
    return distinct, collapsed
