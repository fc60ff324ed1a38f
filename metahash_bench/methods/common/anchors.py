"""Gaussian kernel values against anchor rows, with a bandwidth that follows the scale of the data."""

from typing import Annotated

import numpy as np

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import Hasher
from metahash_bench.limits import within
from metahash_bench.methods.common.rows import blocks, column_mean, sample_rows, squared_norms

MAX_ANCHORS = 8192


class KernelHasher(Hasher):
    """Encodes by the sign of `kernel(x) @ weights_ − offset_`.

    σ is `bandwidth` times the root mean squared distance between training rows.
    """

    anchors: Annotated[int, within(2, MAX_ANCHORS)] = 1000
    bandwidth: Annotated[float, within(0.05, 20)] = 0.5

    def choose_anchors(self, x: np.ndarray, rng: np.random.Generator) -> None:
        anchors = sample_rows(x, self.anchors, rng)
        self.mean_ = column_mean(anchors)
        centred = anchors - self.mean_
        spread = np.sqrt(2 * squared_norms(centred.astype(np.float64)).mean())
        if not spread:
            raise Unsupported("the training rows drawn as anchors are all equal, so the kernel has no scale")
        self.sigma_ = float(self.bandwidth * spread)
        self.anchors_ = centred / self.sigma_

    def kernel(self, x: np.ndarray) -> np.ndarray:
        scaled = (x - self.mean_) / self.sigma_
        exponent = scaled @ self.anchors_.T
        exponent -= squared_norms(scaled)[:, None] / 2
        exponent -= squared_norms(self.anchors_) / 2
        # Subnormal results would slow every later product down.
        return np.exp(np.clip(exponent, -30, 0, out=exponent), out=exponent)

    def kernel_of_all(self, x: np.ndarray) -> np.ndarray:
        values = np.empty((len(x), len(self.anchors_)), np.float32)
        for rows in blocks(len(x)):
            values[rows] = self.kernel(x[rows])
        return values

    def keep(self, weights: np.ndarray, offset: np.ndarray) -> None:
        self.weights_ = np.ascontiguousarray(weights, np.float32)
        self.offset_ = offset.astype(np.float32)

    def encode(self, x: np.ndarray) -> np.ndarray:
        return self.kernel(x) @ self.weights_ - self.offset_
