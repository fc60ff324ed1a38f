"""Spherical hashing."""

from typing import Annotated

import numpy as np

from metahash_bench.hasher import Hasher, TrainingSet
from metahash_bench.limits import Share, within
from metahash_bench.methods.common.rows import column_mean, sample_rows, squared_norms
from metahash_bench.registry import register

SAMPLE_ROWS = 10_000
ROWS_PER_PIVOT = 5


@register("sph")
class SpH(Hasher):
    """Spherical hashing: each sphere holds half of the rows, and any two share about a quarter.

    Paper: Heo, Lee, He, Chang and Yoon, Spherical hashing, CVPR 2012.

    Departures: codes are ranked by plain Hamming distance like all others, not by the paper's spherical
    one. The spheres are fitted to at most 10,000 rows, and the search ends after `iterations` steps even
    if the overlaps are not within `tolerance`.
    """

    iterations: Annotated[int, within(0, 200)] = 50
    tolerance: Share = 0.1

    search_space = {"tolerance": (0.05, 0.1, 0.15, 0.2), "iterations": (50, 100)}

    def learn(self, data: TrainingSet) -> None:
        rng = np.random.default_rng(self.seed)
        sample = sample_rows(data.x, SAMPLE_ROWS, rng)
        self.mean_ = column_mean(sample)
        x = sample - self.mean_
        start = x[rng.integers(len(x), size=(self.bits, ROWS_PER_PIVOT))].mean(axis=1)
        # Pivots only move along their differences, so the search can stay in the space that they span.
        basis = np.linalg.qr(start.T)[0]
        pivots = self._spread(start @ basis, x @ basis, squared_norms(x))
        self.pivots_ = pivots @ basis.T
        distances = _distances(self.pivots_, x, squared_norms(x))
        self.radii_ = _between_halves(distances)

    def encode(self, x: np.ndarray) -> np.ndarray:
        x = x - self.mean_
        return np.nextafter(self.radii_, np.inf) - _distances(self.pivots_, x, squared_norms(x)).T

    def _spread(self, pivots: np.ndarray, x: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """Push pivots apart where their spheres share over a quarter of the rows, and pull them if under."""
        pairs = np.triu_indices(self.bits, 1)
        for _ in range(self.iterations if self.bits > 1 else 0):
            distances = _distances(pivots, x, norms)
            inside = (distances <= _between_halves(distances)[:, None]).astype(np.float32)
            excess = inside @ inside.T / (len(x) / 4) - 1
            if np.abs(excess[pairs]).mean() <= self.tolerance and excess[pairs].std() <= 1.5 * self.tolerance:
                break
            np.fill_diagonal(excess, 0)
            moved = pivots + (excess.sum(axis=1)[:, None] * pivots - excess @ pivots) / (2 * self.bits)
            # In few dimensions the target is out of reach, and the pivots would recede without end.
            if np.abs(moved).max() > 1e4 * np.sqrt(norms.max()):
                break
            pivots = moved
        return pivots


def _distances(pivots: np.ndarray, x: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Squared distances (pivots, rows), less each pivot's own squared norm, which its radius absorbs."""
    distances = (-2 * pivots) @ x.T
    distances += norms
    return distances


def _between_halves(distances: np.ndarray) -> np.ndarray:
    """Per pivot, a median that is no row's own distance, so that rounding moves no row across it."""
    half = distances.shape[1] // 2
    parted = np.partition(distances, half, axis=1)
    return (parted[:, :half].max(axis=1) + parted[:, half]) / 2
