"""What FSSH and SDH share: codes learned from labels, and a ridge regression from kernel values to them."""

from typing import Annotated

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from metahash_bench.hasher import TrainingSet
from metahash_bench.limits import within
from metahash_bench.methods.common.anchors import KernelHasher
from metahash_bench.methods.common.rows import blocks, column_mean
from metahash_bench.spec import Role


class Regression:
    """Ridge regression on Φ, the kernel values with standardised columns. Overwrites `phi`."""

    def __init__(self, phi: np.ndarray, ridge: float) -> None:
        self.mean = column_mean(phi)
        phi -= self.mean
        gram = np.zeros((phi.shape[1], phi.shape[1]))
        for rows in blocks(len(phi)):
            gram += phi[rows].T @ phi[rows]
        self.scale = 1 / np.maximum(np.sqrt(gram.diagonal() / len(phi)), 1e-6)
        phi *= self.scale.astype(np.float32)
        self.phi = phi
        self.gram = gram * self.scale * self.scale[:, None]
        # The second term outweighs the float32 rounding in the Gram matrix, which keeps it positive definite.
        penalty = len(phi) * (ridge + 1e-7 * np.sqrt(len(gram)))
        self._factor = cho_factor(self.gram + penalty * np.eye(len(gram)))

    def correlate(self, targets: np.ndarray | sparse.csr_array) -> np.ndarray:
        """Φᵀ targets."""
        return (targets.T @ self.phi).T.astype(np.float64)

    def solve(self, correlation: np.ndarray) -> np.ndarray:
        """(ΦᵀΦ + penalty · I)⁻¹ correlation."""
        return cho_solve(self._factor, correlation)

    def predict(self, weights: np.ndarray) -> np.ndarray:
        return self.phi @ weights.astype(np.float32)


class CodeRegression(KernelHasher):
    """A supervised method that first learns a code for every training row.

    With `learned_database`, these codes stay in `training_codes_` and stand for their rows in the database.
    """

    ridge: Annotated[float, within(0, 1e6)] = 1e-3
    iterations: Annotated[int, within(1, 1000)] = 5
    learned_database: Annotated[bool, Role.LEARNED_DATABASE] = False

    supervised = True

    def learn_codes(
        self, labels: sparse.csr_array, regression: Regression, rng: np.random.Generator
    ) -> np.ndarray:
        """Codes of ±1, shape (n, bits), for float32 label rows (n, C)."""
        raise NotImplementedError

    def learn(self, data: TrainingSet) -> None:
        rng = np.random.default_rng(self.seed)
        self.choose_anchors(data.x, rng)
        regression = Regression(self.kernel_of_all(data.x), self.ridge)
        codes = self.learn_codes(data.sparse_labels, regression, rng)
        weights = regression.solve(regression.correlate(codes)) * regression.scale[:, None]
        # A bit on which all classes agree has nothing to regress, and its weights would be rounding noise.
        constant = (codes == codes[0]).all(axis=0)
        weights[:, constant] = 0
        self.keep(weights, regression.mean @ weights - constant * codes[0])
        if self.learned_database:
            self.training_codes_ = codes > 0
