"""Exact Euclidean nearest neighbours, the ground truth that needs no labels."""

from typing import Annotated

import numpy as np

from metahash_bench.errors import InputError
from metahash_bench.limits import check, within

_QUERIES_PER_BLOCK = 1024
_ROWS_PER_BLOCK = 4096


def euclidean_neighbours(query_x: np.ndarray, db_x: np.ndarray, m: int) -> np.ndarray:
    """The `m` nearest database rows of each query, nearest first; equal distances go by row number."""
    query_x, db_x = np.asarray(query_x), np.asarray(db_x)
    if query_x.ndim != 2 or query_x.shape[1:] != db_x.shape[1:]:
        raise InputError(f"features need shapes (q, d) and (n, d), not {query_x.shape} and {db_x.shape}")
    check("the number of neighbours", m, Annotated[int, within(1, len(db_x))])
    # Far from the origin, float32 would lose the distances in |q|² + |x|² - 2 q·x.
    centre = db_x[:: -(-len(db_x) // _ROWS_PER_BLOCK)].mean(axis=0, dtype=np.float32)
    nearest = np.empty((len(query_x), m), np.int64)
    for start in range(0, len(query_x), _QUERIES_PER_BLOCK):
        block = slice(start, start + _QUERIES_PER_BLOCK)
        nearest[block] = _nearest(query_x[block], db_x, centre, m)
    return nearest


def _nearest(query_x: np.ndarray, db_x: np.ndarray, centre: np.ndarray, m: int) -> np.ndarray:
    queries, query_norms = _centred(query_x, centre)
    queries *= -2
    step = max(m, _ROWS_PER_BLOCK)
    # Non-negative floats order as their bits do, so (distance, row) sorts as one integer.
    keys = np.full((len(queries), m + min(step, len(db_x))), np.iinfo(np.int64).max)
    for start in range(0, len(db_x), step):
        rows, norms = _centred(db_x[start : start + step], centre)
        distances = queries @ rows.T
        distances += norms
        distances += query_norms[:, None]
        fresh = keys[:, m : m + len(rows)]
        np.left_shift(np.maximum(distances, 0, out=distances).view(np.int32), 32, out=fresh, dtype=np.int64)
        fresh |= np.arange(start, start + len(rows))
        keys[:, : m + len(rows)].partition(m - 1, axis=1)
    return np.sort(keys[:, :m], axis=1) & 0xFFFFFFFF


def _centred(x: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(invalid="ignore", over="ignore"):
        rows = (x - centre).astype(np.float32, copy=False)
        norms = np.einsum("ij,ij->i", rows, rows)
    if not np.isfinite(norms).all():
        raise InputError("features hold NaN, infinite or overly large values")
    return rows, norms
