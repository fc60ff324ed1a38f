"""Locality-sensitive hashing."""

import numpy as np

from metahash_bench.hasher import TrainingSet
from metahash_bench.methods.common.projections import ProjectionHasher, random_projection
from metahash_bench.registry import register


@register("lsh")
class LSH(ProjectionHasher):
    """Random hyperplanes through the training mean.

    Paper: Charikar, Similarity estimation techniques from rounding algorithms, STOC 2002.

    Departures: features are centred first, because non-negative ones give nearly constant bits otherwise.
    """

    def learn(self, data: TrainingSet) -> None:
        self.keep(random_projection(data.x, self.bits, np.random.default_rng(self.seed)))
