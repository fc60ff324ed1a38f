from typing import Any

import faiss
import numpy as np

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import TrainingSet
from metahash_bench.limits import MAX_BITS
from metahash_bench.methods.common.references import FeatureReference, bits_of, bytes_of
from metahash_bench.methods.common.rotation import random_rotation
from metahash_bench.methods.common.rows import column_mean, sample_rows
from metahash_bench.metrics.distances import euclidean_item
from metahash_bench.registry import register

MEAN_ROWS = 65_536


@register("rabitq")
class RaBitQ(FeatureReference):
    """Reference: faiss's RaBitQ. A bit for each randomly rotated feature, and 8 bytes of corrections.

    Paper: Gao and Long, RaBitQ: quantizing high-dimensional vectors with a theoretical error bound for
    approximate nearest neighbor search, SIGMOD 2024.

    Departures: one centroid for all rows, and the query is not quantized.
    """

    sized = False

    @property
    def code_bits(self) -> int:
        return 8 * self.index().code_size

    def learn(self, data: TrainingSet) -> None:
        rng, width = np.random.default_rng(self.seed), data.x.shape[1]
        self.mean_ = column_mean(self.comparable(sample_rows(data.x, MEAN_ROWS, rng)))
        if self.code_bits > MAX_BITS:
            raise Unsupported(
                f"{width:,} features need {self.code_bits:,} bits, and codes have up to {MAX_BITS:,}"
            )
        self.rotation_ = random_rotation(width, rng)

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        return (self.comparable(x) - self.mean_) @ self.rotation_

    def index(self) -> Any:
        index: Any = faiss.IndexRaBitQ(len(self.mean_))
        index.qb = 0
        index.train(np.zeros_like(self.mean_[None]))
        return index

    def encode(self, x: np.ndarray) -> np.ndarray:
        # A code holds floats, and a matrix product would round them by the row's place in its batch.
        rows = (self.comparable(x) - self.mean_).astype(np.float64) @ self.rotation_.astype(np.float64)
        return bits_of(self.index().sa_encode(rows.astype(np.float32)))

    def item_vectors(self, codes: np.ndarray) -> np.ndarray:
        """An item's stored length is its distance from the centroid."""
        (index := self.index()).add_sa_codes(packed := bytes_of(codes))
        (squared_lengths,), (rows,) = index.search(np.zeros_like(self.mean_[None]), len(codes))
        return euclidean_item(index.sa_decode(packed), squared_lengths[rows.argsort()])
