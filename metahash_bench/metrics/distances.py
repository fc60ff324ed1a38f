"""Cosine and Euclidean distance as inner products, which is how every ranking by value is computed."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from metahash_bench.data.matrix import row_blocks

Distance = Literal["cosine", "euclidean"]


class Vectors(NamedTuple):
    """An item is the nearer to a query, the larger the inner product of their vectors."""

    queries: np.ndarray
    items: Callable[[np.ndarray], Any]  # from database rows to a dense or sparse matrix, or to codes


def unit_rows(x: np.ndarray) -> np.ndarray:
    """A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x, dtype=np.float64))
    return x / np.where(lengths, lengths, 1).astype(x.dtype)[:, None]


def euclidean_query(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x, np.ones(len(x), x.dtype)])


def euclidean_item(x: np.ndarray, squared_lengths: np.ndarray | None = None) -> np.ndarray:
    """Its product with `euclidean_query(q)` is ‖q‖²/2 − ‖q − x‖²/2."""
    return np.column_stack(
        [x, (np.einsum("ij,ij->i", x, x) if squared_lengths is None else squared_lengths) / -2]
    )


def plus_minus(codes: np.ndarray) -> np.ndarray:
    return np.where(codes, np.float32(1), np.float32(-1))


def float_vectors(x: np.ndarray, queries: np.ndarray, database: np.ndarray, distance: Distance) -> Vectors:
    """Of these rows of the features."""
    # Far from the origin, float32 would lose the differences between Euclidean distances.
    centre = x[database[:: len(database) // 1024 + 1]].mean(axis=0, dtype=np.float32)

    def vectors(rows: np.ndarray, euclidean: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        made, start = np.empty((len(rows), x.shape[1] + (distance == "euclidean")), np.float32), 0
        for given in row_blocks(x, rows):
            block = np.asarray(given, np.float32)
            made[start : (start := start + len(block))] = (
                unit_rows(block) if distance == "cosine" else euclidean(block - centre)
            )
        return made

    return Vectors(vectors(queries, euclidean_query), lambda rows: vectors(database[rows], euclidean_item))
