"""Kernelized locality-sensitive hashing."""

import numpy as np

from metahash_bench.hasher import TrainingSet
from metahash_bench.limits import Count
from metahash_bench.methods.common.anchors import KernelHasher
from metahash_bench.registry import register


@register("klsh")
class KLSH(KernelHasher):
    """Kernelized LSH: random hyperplanes in the feature space of a Gaussian kernel.

    Paper: Kulis and Grauman, Kernelized locality-sensitive hashing for scalable image search, ICCV 2009.

    Departures: the bandwidth is relative to the distances between training rows. Kernel values are centred
    when encoding as they are when fitting. A bit draws on at most a quarter of the anchors. There are 100
    anchors by default: more of them add directions of low variance, which scores lower at 16 to 32 bits.
    """

    anchors: int = 100
    subset: Count = 30

    search_space = {"bandwidth": (0.35, 0.5, 1.0), "anchors": (50, 100, 300, 1000), "subset": (10, 30)}

    def learn(self, data: TrainingSet) -> None:
        rng = np.random.default_rng(self.seed)
        self.choose_anchors(data.x, rng)
        gram = self.kernel(self.anchors_ * self.sigma_ + self.mean_).astype(np.float64)
        mean = gram.mean(axis=0)
        values, vectors = np.linalg.eigh(gram - mean - mean[:, None] + mean.mean())
        # The centred matrix is singular, and its smallest eigenvalues are float32 rounding.
        kept = values > 1e-6 * np.sqrt(len(gram))
        values, vectors = values[kept], vectors[:, kept]
        chosen = np.arange(len(gram)) < min(self.subset, max(len(gram) // 4, 1))
        subsets = rng.permuted(np.tile(chosen, (self.bits, 1)), axis=1).T
        weights = (vectors / np.sqrt(values)) @ (vectors.T @ subsets)
        # Weights that sum to zero centre each row's kernel values; rounding leaves them far from that.
        weights -= weights.mean(axis=0)
        self.keep(weights, mean @ weights)
