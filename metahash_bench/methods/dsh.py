"""Density sensitive hashing."""

from typing import Annotated

import numpy as np
from scipy import sparse

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import TrainingSet
from metahash_bench.limits import within
from metahash_bench.methods.common.projections import Projection, ProjectionHasher
from metahash_bench.methods.common.rows import blocks, column_mean, sample_rows, squared_norms
from metahash_bench.registry import register


@register("dsh")
class DSH(ProjectionHasher):
    """Density sensitive hashing: the most even of the planes between neighbouring k-means centres.

    Paper: Jin, Li, Lin and Cai, Density sensitive hashing, IEEE Transactions on Cybernetics, 2014.

    Departures: where the settings give fewer planes than bits, as for very short codes or small training
    sets, more centres and further neighbours are used.
    """

    alpha: Annotated[float, within(0.1, 4)] = 1.5
    adjacent: Annotated[int, within(1, 50)] = 3
    iterations: Annotated[int, within(1, 1000)] = 3

    search_space = {"alpha": (1.0, 1.5, 2.0, 3.0), "adjacent": (3, 5, 10), "iterations": (3, 10)}

    def learn(self, data: TrainingSet) -> None:
        groups = max(round(self.alpha * self.bits), int(np.sqrt(2 * self.bits)) + 2)
        mean = column_mean(data.x)
        centres, mass = _k_means(data.x, mean, groups, self.iterations, np.random.default_rng(self.seed))
        if len(centres) * (len(centres) - 1) // 2 < self.bits:
            raise Unsupported(
                f"the training rows form {len(centres)} distinct group(s), too few for {self.bits} planes "
                "between them; use fewer bits"
            )
        inner = centres @ centres.T
        norms = inner.diagonal()
        distances = norms + norms[:, None] - 2 * inner
        first, second = _adjacent_pairs(distances, self.adjacent, self.bits)
        share = np.concatenate(
            [(distances[first[pairs]] < distances[second[pairs]]) @ mass for pairs in blocks(len(first))]
        )
        best = np.argsort(np.abs(share - 0.5), kind="stable")[: self.bits]
        first, second = first[best], second[best]
        weights = np.ascontiguousarray((centres[first] - centres[second]).T, np.float32)
        offset = mean @ weights + (norms[first] - norms[second]) / 2
        self.keep(Projection(weights, offset.astype(np.float32)))


def _k_means(
    x: np.ndarray, mean: np.ndarray, groups: int, iterations: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the non-empty groups, relative to `mean`, and each group's share of the rows."""
    centres = np.unique(sample_rows(x, groups, rng), axis=0) - mean
    for _ in range(iterations):
        closeness = Projection(centres.T, centres @ mean + squared_norms(centres) / 2)
        nearest = np.concatenate([closeness(x[rows]).argmax(axis=1) for rows in blocks(len(x))])
        members = sparse.csc_array((np.ones(len(x), np.float32), nearest, np.arange(len(x) + 1)))
        sizes = np.bincount(nearest).astype(np.float32)
        centres = (members @ x)[sizes > 0] / sizes[sizes > 0, None] - mean
    return centres.astype(np.float64), sizes[sizes > 0] / np.float64(len(x))


def _adjacent_pairs(distances: np.ndarray, adjacent: int, needed: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs in which either centre is among the other's nearest, each pair once, at least `needed`."""
    rank = distances.argsort(axis=1, kind="stable").argsort(axis=1)
    first, second = np.triu_indices(len(rank), 1)
    closeness = np.minimum(rank, rank.T)[first, second]
    close = closeness <= max(adjacent, np.partition(closeness, needed - 1)[needed - 1])
    return first[close], second[close]
