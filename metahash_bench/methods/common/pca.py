"""Principal axes."""

from typing import NamedTuple

import numpy as np

from metahash_bench.errors import InputError, Unsupported
from metahash_bench.limits import MAX_BITS
from metahash_bench.methods.common.rows import blocks, column_mean

MAX_SIDE = 8192

# Variances below this share of the largest are float32 rounding, not directions of the data.
_RANK_TOLERANCE = 3e-7


class Pca(NamedTuple):
    """`axes` (d, rank) are orthonormal columns in order of falling variance, at most `MAX_BITS` of them."""

    mean: np.ndarray
    axes: np.ndarray

    def leading(self, count: int) -> np.ndarray:
        if count > (rank := self.axes.shape[1]):
            raise Unsupported(
                f"these bits need {count} principal axes, but the training rows have rank {rank} "
                f"({len(self.mean)} features); use fewer bits"
            )
        return self.axes[:, :count]


def fit_pca(x: np.ndarray) -> Pca:
    n, d = x.shape
    if min(n, d) > MAX_SIDE:
        raise Unsupported(f"PCA takes at most {MAX_SIDE} features or {MAX_SIDE} rows, not {n} x {d}")
    mean = column_mean(x)
    if n < d:
        centred = x - mean
        axes = centred.T @ _eigenvectors(_scatter(centred.T, 0), n - 1)
        axes /= np.linalg.norm(axes, axis=0)
    else:
        axes = _eigenvectors(_scatter(x, mean), n - 1)
    # LAPACK builds differ in the signs that they return.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return Pca(mean, axes.astype(np.float32))


def _scatter(x: np.ndarray, centre: np.ndarray | int) -> np.ndarray:
    total = np.zeros((x.shape[1], x.shape[1]))
    for rows in blocks(len(x)):
        block = x[rows] - centre
        total += block.T @ block
    return total


def _eigenvectors(scatter: np.ndarray, limit: int) -> np.ndarray:
    if not np.isfinite(scatter).all():
        raise InputError("the features are too large to square in float32; scale them down")
    values, vectors = np.linalg.eigh(scatter)
    rank = int((values > _RANK_TOLERANCE * values[-1]).sum())
    if not rank:
        raise Unsupported("all training rows are equal, so there is no principal axis")
    return vectors[:, ::-1][:, : min(rank, limit, MAX_BITS)].copy()
