"""Fast scalable supervised hashing."""

from typing import Annotated

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from metahash_bench.limits import within
from metahash_bench.methods.common.regression import CodeRegression, Regression
from metahash_bench.metrics.distances import plus_minus
from metahash_bench.registry import register


@register("fssh")
class FSSH(CodeRegression):
    """Fast scalable supervised hashing: codes that follow label similarity, then a kernel regression.

    Paper: Luo, Nie, He, Wu, Chen and Xu, Fast scalable supervised hashing, SIGIR 2018 (two-step variant).

    Departures: the database is encoded like the queries unless `learned_database` is set; the paper
    always uses the learned codes. The bandwidth is relative to the distances between training rows, and
    every solve has a ridge relative to their number. With several labels per row, similarity is the cosine
    of the label vectors instead of 0 or 1, which needs no n × n matrix. `theta` is 100, not the authors'
    0.01, because it scores higher on long-tailed validation queries.
    """

    mu: Annotated[float, within(1e-6, 1e12)] = 1e4
    theta: Annotated[float, within(1e-6, 1e12)] = 100.0

    search_space = {
        "bandwidth": (0.35, 0.5, 0.7, 1.0),
        "ridge": (1e-4, 1e-3, 1e-2, 1e-1),
        "mu": (1e4, 1e6),
        "theta": (0.01, 100.0),
    }

    def learn_codes(
        self, labels: sparse.csr_array, regression: Regression, rng: np.random.Generator
    ) -> np.ndarray:
        """Minimise ‖S − ΦW(YG)ᵀ‖² + μ‖B − YG‖² + θ‖B − ΦW‖² over B, G and W in turn."""
        unit = sparse.diags_array(np.maximum(labels.sum(axis=1), 1) ** -0.5) @ labels
        a = regression.correlate(unit) @ (unit.T @ labels)  # ΦᵀSY, with S = unit @ unit.T
        overlap = (labels.T @ labels).astype(np.float64)
        # Labels that always occur together make it singular.
        factors, identity = splu((overlap + 1e-4 * sparse.eye_array(a.shape[1])).tocsc()), np.eye(self.bits)
        g = rng.standard_normal((labels.shape[1], self.bits))
        w = rng.standard_normal((len(a), self.bits))
        for _ in range(self.iterations):
            codes = plus_minus(
                labels @ (self.mu * g).astype(np.float32) + regression.predict(self.theta * w) > 0
            )
            target = factors.solve(self.mu * (labels.T @ codes) + a.T @ w)
            g = np.linalg.solve(self.mu * identity + w.T @ regression.gram @ w, target.T).T
            target = regression.solve(self.theta * regression.correlate(codes) + a @ g)
            w = np.linalg.solve(self.theta * identity + g.T @ (overlap @ g), target.T).T
        return codes
