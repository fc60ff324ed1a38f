"""Iterative quantization."""

from typing import Annotated

import numpy as np

from metahash_bench.hasher import TrainingSet
from metahash_bench.limits import within
from metahash_bench.methods.common.projections import ProjectionHasher, itq_projection
from metahash_bench.methods.common.rotation import ITERATIONS
from metahash_bench.registry import register


@register("itq")
class ITQ(ProjectionHasher):
    """Iterative quantization: PCA, then the rotation that brings the rows closest to their codes.

    Paper: Gong and Lazebnik, Iterative quantization: a Procrustean approach to learning binary codes,
    CVPR 2011.

    Departures: from 8,192 training rows on, iterations take batches of about 4,096 rows in turn, which
    reaches the same quantization loss. PCA and the last two iterations use every row.
    """

    iterations: Annotated[int, within(0, 10_000)] = ITERATIONS

    search_space = {"iterations": (10, 50, 200)}

    def learn(self, data: TrainingSet) -> None:
        self.keep(itq_projection(data.x, self.bits, np.random.default_rng(self.seed), self.iterations))
