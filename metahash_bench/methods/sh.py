"""Spectral hashing."""

import numpy as np

from metahash_bench.hasher import TrainingSet
from metahash_bench.methods.common.projections import ProjectionHasher, spectral_projection
from metahash_bench.registry import register


@register("sh")
class SH(ProjectionHasher):
    """Spectral hashing: signs of the slowest cosine waves along the principal axes.

    Paper: Weiss, Torralba and Fergus, Spectral hashing, NIPS 2008.

    Departures: axes without variance are left out, so rank-deficient data works at any bit count.
    """

    def learn(self, data: TrainingSet) -> None:
        self.keep(spectral_projection(data.x, self.bits, np.random.default_rng(self.seed)))
