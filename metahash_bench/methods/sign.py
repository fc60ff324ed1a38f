import numpy as np

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import Hasher, TrainingSet
from metahash_bench.limits import MAX_BITS
from metahash_bench.registry import register


@register("sign")
class Sign(Hasher):
    """Reference: one bit for each feature, set where it is above 0, as vector databases binarise embeddings.

    Paper: none.

    Departures: none. Features that are never negative need `unit_length`, which centres them.
    """

    reference, sized = True, False

    @property
    def code_bits(self) -> int:
        return self.n_features_in_

    def learn(self, data: TrainingSet) -> None:
        if (width := data.x.shape[1]) > MAX_BITS:
            raise Unsupported(f"sign takes up to {MAX_BITS:,} features, not {width:,}")

    def encode(self, x: np.ndarray) -> np.ndarray:
        return x
