"""Supervised discrete hashing."""

from typing import Annotated

import numpy as np
from scipy import sparse

from metahash_bench.limits import within
from metahash_bench.methods.common.regression import CodeRegression, Regression
from metahash_bench.methods.common.rows import blocks
from metahash_bench.metrics.compiling import compiled
from metahash_bench.metrics.distances import plus_minus
from metahash_bench.registry import register

MAX_SWEEPS = 10


@register("sdh")
class SDH(CodeRegression):
    """Supervised discrete hashing: codes from which a linear classifier recovers the labels.

    Paper: Shen, Shen, Liu and Shen, Supervised discrete hashing, CVPR 2015 (squared loss).

    Departures: the bandwidth is relative to the distances between training rows, and the ridge to their
    number. Kernel values are standardised and there is no constant feature, which under a long tail would
    pull every bit towards the head classes.
    """

    classifier_ridge: Annotated[float, within(1e-6, 1e12)] = 1.0
    nu: Annotated[float, within(0, 1e12)] = 1e-5

    search_space = {
        "bandwidth": (0.35, 0.5, 0.7, 1.0),
        "ridge": (1e-4, 1e-3, 1e-2, 1e-1),
        "nu": (1e-5, 1e-3, 1e-1),
    }

    def learn_codes(
        self, labels: sparse.csr_array, regression: Regression, rng: np.random.Generator
    ) -> np.ndarray:
        """Minimise ‖Y − BW‖² + λ‖W‖² + ν‖B − ΦP‖² over W, P and B in turn."""
        codes = plus_minus(rng.standard_normal((labels.shape[0], self.bits), np.float32) > 0)
        for _ in range(self.iterations):
            gram = codes.T @ codes + self.classifier_ridge * np.eye(self.bits)
            classifier = np.linalg.solve(gram, (labels.T @ codes).T).astype(np.float32)
            pull = regression.predict(self.nu * regression.solve(regression.correlate(codes)))
            descend(codes, labels, classifier, pull)
        return codes


def descend(codes: np.ndarray, labels: sparse.csr_array, classifier: np.ndarray, pull: np.ndarray) -> None:
    """Lower ‖Y − BW‖² − 2⟨B, pull⟩ in place, one bit at a time, until no flip helps."""
    by_class, overlap = np.ascontiguousarray(classifier.T), classifier @ classifier.T
    np.fill_diagonal(overlap, 0)
    for rows in blocks(len(codes)):
        _flip(codes[rows], labels[rows] @ by_class + pull[rows] - codes[rows] @ overlap, overlap)


@compiled()
def _flip(codes: np.ndarray, wanted: np.ndarray, overlap: np.ndarray) -> None:
    """Give each bit the sign of `wanted`, which changes with the other bits of its row."""
    for row in range(len(codes)):
        code, own = codes[row], wanted[row]
        for _ in range(MAX_SWEEPS):
            flips = 0
            for bit in range(len(code)):
                if code[bit] * own[bit] < 0:
                    change, weights = code[bit] + code[bit], overlap[bit]
                    for other in range(len(code)):
                        own[other] += change * weights[other]
                    code[bit], flips = -code[bit], flips + 1
            if not flips:
                break
