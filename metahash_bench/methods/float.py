from typing import Any

import numpy as np

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import TrainingSet
from metahash_bench.methods.common.references import FeatureReference, bits_of, bytes_of
from metahash_bench.metrics.distances import euclidean_item
from metahash_bench.registry import register


@register("float")
class Float(FeatureReference):
    """Reference: cosine on the features themselves, at four bytes a value.

    Paper: none.

    Departures: Euclidean distance where that decides the true matches, as for the other references.
    """

    sized, lossless = False, True
    search_space = {"unit_length": ()}

    @property
    def code_bits(self) -> int:
        return 32 * self.n_features_in_

    def learn(self, data: TrainingSet) -> None:
        if self.unit_length:
            raise Unsupported("float compares the features as they are, so unit_length does not apply")

    def index(self) -> Any:
        import faiss

        return faiss.IndexFlatL2(self.n_features_in_)

    def encode(self, x: np.ndarray) -> np.ndarray:
        return bits_of(self.comparable(x).view(np.uint8))

    def item_vectors(self, codes: np.ndarray) -> np.ndarray:
        return euclidean_item(bytes_of(codes).view(np.float32))
