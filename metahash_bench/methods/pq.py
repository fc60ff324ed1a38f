from typing import Any

import faiss
import numpy as np

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import TrainingSet
from metahash_bench.methods.common.references import FeatureReference, bits_of, bytes_of
from metahash_bench.methods.common.rows import column_mean, sample_rows
from metahash_bench.metrics.distances import euclidean_item
from metahash_bench.registry import register

MAX_ROWS = 65_536  # as many as faiss would take


@register("pq")
class PQ(FeatureReference):
    """Reference: faiss's product quantizer. Each part of a row is coded by the nearest of 256 centroids.

    Paper: Jégou, Douze and Schmid, Product quantization for nearest neighbor search, TPAMI 2011.

    Departures: rows are centred, and padded with zeros to equal parts. A part takes fewer than 8 bits where 8
    does not divide `bits`, or where there are fewer rows than centroids.
    """

    def learn(self, data: TrainingSet) -> None:
        x = self.comparable(sample_rows(data.x, MAX_ROWS, np.random.default_rng(self.seed)))
        depth = next(n for n in range(8, 0, -1) if self.bits % n == 0 and 2**n <= len(x))
        if (parts := self.bits // depth) > x.shape[1]:
            raise Unsupported(
                f"these bits need {parts} parts, and there are {x.shape[1]} features; use fewer"
            )
        self.mean_ = column_mean(x)
        x = _padded(x - self.mean_, parts)
        self.learn_rotation(x, self._untrained(x.shape[1], parts, depth))
        (quantizer := self._untrained(x.shape[1], parts, depth)).train(self.rotated(x))
        self.centroids_ = faiss.vector_to_array(quantizer.centroids).reshape(parts, 2**depth, -1)

    def learn_rotation(self, x: np.ndarray, quantizer: Any) -> None:
        pass

    def rotated(self, x: np.ndarray) -> np.ndarray:
        return x

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        return self.rotated(_padded(self.comparable(x) - self.mean_, len(self.centroids_)))

    def quantizer(self) -> Any:
        parts, count, width = self.centroids_.shape
        quantizer = self._untrained(parts * width, parts, count.bit_length() - 1)
        faiss.copy_array_to_vector(self.centroids_.ravel(), quantizer.centroids)
        return quantizer

    def index(self) -> Any:
        quantizer = self.quantizer()
        index: Any = faiss.IndexPQ(quantizer.d, quantizer.M, quantizer.nbits)
        index.pq, index.is_trained = quantizer, True
        return index

    def encode(self, x: np.ndarray) -> np.ndarray:
        return bits_of(self.quantizer().compute_codes(self.coordinates(x)), self.bits)

    def item_vectors(self, codes: np.ndarray) -> np.ndarray:
        return euclidean_item(self.quantizer().decode(bytes_of(codes)))

    def _untrained(self, width: int, parts: int, depth: int) -> Any:
        quantizer: Any = faiss.ProductQuantizer(width, parts, depth)
        quantizer.cp.seed, quantizer.cp.min_points_per_centroid = self.seed % 2**31, 1  # it would warn
        return quantizer


def _padded(x: np.ndarray, parts: int) -> np.ndarray:
    return np.pad(x, ((0, 0), (0, -x.shape[1] % parts)))
