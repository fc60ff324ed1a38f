"""Ordering each query's candidates by their stored features."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import config

from metahash_bench.metrics.compiling import compiled
from metahash_bench.search.snapshot import Snapshot

_VALUES_PER_BLOCK = 2**21
_FLOATS = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def feature_distances(snapshot: Snapshot, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From each query to its `rows`: 1 − cosine, or Euclidean if the index is of that kind."""
    flat, owners = rows.ravel(), np.repeat(np.arange(len(rows)), rows.shape[1])
    sums, step = np.empty((len(flat), 2), np.float32), max(_VALUES_PER_BLOCK // queries.shape[1], 1)
    queries = np.asarray(queries, np.float32)

    def fill(start: int) -> None:
        block = slice(start, start + step)
        _sum_squares(
            snapshot.features(flat[block]).view(np.uint16), _FLOATS, queries, owners[block], sums[block]
        )

    with ThreadPoolExecutor(config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        list(pool.map(fill, range(0, len(flat), step)))
    gaps, lengths = (column.reshape(rows.shape).astype(np.float64) for column in sums.T)
    if snapshot.header.distance == "euclidean":
        return np.sqrt(gaps)
    lengths, own = np.sqrt(lengths), np.linalg.norm(queries, axis=1, keepdims=True)
    distances = np.divide(
        gaps - (lengths - own) ** 2, 2 * lengths * own, np.ones_like(gaps), where=lengths * own > 0
    )
    return np.where(gaps, distances.clip(0, 2), 0)


@compiled(fastmath=True)
def _sum_squares(
    halves: np.ndarray, floats: np.ndarray, queries: np.ndarray, owners: np.ndarray, sums: np.ndarray
) -> None:
    """Of each row's difference from its query, and of the row. NumPy is slow to convert float16."""
    for row in range(len(halves)):
        gap = length = np.float32(0)
        query = queries[owners[row]]
        for column in range(halves.shape[1]):
            value = floats[halves[row, column]]
            gap, length = gap + (value - query[column]) * (value - query[column]), length + value * value
        sums[row, 0], sums[row, 1] = gap, length
