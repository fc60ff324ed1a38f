"""Exact Euclidean nearest neighbours, the ground truth that needs no labels."""

import numpy as np

from metahash_bench.errors import InputError
from metahash_bench.metrics.copies import Copies


def euclidean_neighbours(
    query_x: np.ndarray, db_x: np.ndarray, m: int, copies: Copies | None = None
) -> np.ndarray:
    """The `m` nearest database rows of each query, nearest first. Distances are computed in float64."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(algorithm="brute").fit(np.asarray(db_x, np.float32))
    counts = copies.count if copies else np.zeros(len(query_x), np.int64)
    if m + counts.max() > len(db_x):
        raise InputError(f"the database has fewer than {m} rows that are no copies of a query")
    nearest = np.empty((len(query_x), m), np.int64)
    for count in np.unique(counts).tolist():
        group = np.flatnonzero(counts == count)
        for some in np.array_split(group, len(group) * (m + count) // 2**24 + 1):
            found = search.kneighbors(np.asarray(query_x[some], np.float32), m + count, return_distance=False)
            if copies and count:
                found = [
                    rows[~np.isin(rows, copies.rows(q))][:m]  # type: ignore[arg-type]
                    for q, rows in zip(some, found, strict=True)
                ]
            nearest[some] = found
    return nearest
