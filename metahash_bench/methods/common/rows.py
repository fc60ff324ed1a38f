"""Passes over the training rows that make no full copy of them."""

from collections.abc import Iterator

import numpy as np

BLOCK_ROWS = 2048


def blocks(n: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_ROWS) for start in range(0, n, BLOCK_ROWS))


def column_mean(x: np.ndarray) -> np.ndarray:
    # Short float32 sums around the first row stay accurate, and leave a constant column exactly constant.
    total = np.zeros(x.shape[1])
    for rows in blocks(len(x)):
        total += (x[rows] - x[0]).sum(axis=0)
    return (x[0] + total / len(x)).astype(np.float32)


def sample_rows(x: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` different rows at random, or all if there are no more."""
    return x if len(x) <= count else x[np.sort(rng.choice(len(x), count, replace=False))]


def squared_norms(x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)
