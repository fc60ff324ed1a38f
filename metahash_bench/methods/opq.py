from typing import Annotated, Any

import faiss
import numpy as np

from metahash_bench.errors import Unsupported
from metahash_bench.limits import within
from metahash_bench.methods.pq import PQ
from metahash_bench.registry import register

ROTATION_ROWS = 16_384
MAX_WIDTH = 2048  # each round decomposes a square matrix of this side


@register("opq")
class OPQ(PQ):
    """Reference: `pq` after the rotation that faiss learns for it.

    Paper: Ge, He, Ke and Sun, Optimized product quantization, CVPR 2013.

    Departures: those of `pq`. The rotation is learned on at most 16,384 rows.
    """

    rotation_rounds: Annotated[int, within(1, 1000)] = 50

    def learn_rotation(self, x: np.ndarray, quantizer: Any) -> None:
        if (width := x.shape[1]) > MAX_WIDTH:
            raise Unsupported(f"opq takes up to {MAX_WIDTH:,} features, not {width:,}")
        rotation: Any = faiss.OPQMatrix(width, quantizer.M)
        rotation.pq, rotation.niter, rotation.max_train_points = (
            quantizer,
            self.rotation_rounds,
            ROTATION_ROWS,
        )
        rotation.train(x)
        self.rotation_ = faiss.vector_to_array(rotation.A).reshape(width, width)

    def rotated(self, x: np.ndarray) -> np.ndarray:
        return x @ self.rotation_.T
