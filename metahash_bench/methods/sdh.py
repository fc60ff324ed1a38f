"""Supervised discrete hashing."""

from typing import Annotated

import numpy as np

from metahash_bench.limits import within
from metahash_bench.methods.common.regression import CodeRegression, Regression, signs
from metahash_bench.methods.common.rows import blocks, squared_norms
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

    def learn_codes(self, labels: np.ndarray, regression: Regression, rng: np.random.Generator) -> np.ndarray:
        """Minimise ‖Y − BW‖² + λ‖W‖² + ν‖B − ΦP‖² over W, P and B in turn."""
        codes = signs(rng.standard_normal((len(labels), self.bits), np.float32))
        for _ in range(self.iterations):
            gram = codes.T @ codes + self.classifier_ridge * np.eye(self.bits)
            classifier = np.linalg.solve(gram, codes.T @ labels).astype(np.float32)
            fitted = regression.predict(regression.solve(regression.correlate(codes)))
            for rows in blocks(len(codes)):
                descend(codes[rows], labels[rows], classifier, self.nu * fitted[rows])
        return codes


def descend(codes: np.ndarray, labels: np.ndarray, classifier: np.ndarray, pull: np.ndarray) -> None:
    """Lower ‖Y − BW‖² − 2⟨B, pull⟩ in place, one bit at a time, until no flip helps."""
    residual = labels - codes @ classifier
    norms = squared_norms(classifier)
    for _ in range(MAX_SWEEPS):
        flips = 0
        for bit, weights, norm, bias in zip(codes.T, classifier, norms, pull.T, strict=True):
            wrong = np.flatnonzero(bit * (residual @ weights + bias) + norm < 0)
            residual[wrong] += 2 * bit[wrong, None] * weights
            bit[wrong] *= -1
            flips += len(wrong)
        if not flips:
            return
