"""Quantizers: two bits for each leading axis of a projection, and one for each of the others."""

from typing import Annotated

import numpy as np

from metahash_bench.hasher import TrainingSet
from metahash_bench.limits import OneOf
from metahash_bench.methods.common.projections import PROJECTIONS, Projection, ProjectionHasher


def double_axes(bits: int, share: float) -> int:
    """How many axes get two bits when at most `share` of the bits go to such axes."""
    return int(share * bits / 2 + 1e-9)


def double_bit_thresholds(values: np.ndarray) -> tuple[float, float]:
    """Kong and Li's a ≤ b, each midway between two values.

    The middle region grows outwards from the mean, always on the side that pulls its own mean back. The
    best stage has the largest sum² / count over the two outer regions, which is the least squared error.
    """
    levels, counts = np.unique(values, return_counts=True)
    centred = levels - values.mean(dtype=np.float64)
    start = int(np.searchsorted(centred, 0, side="right"))
    sums, sizes = (np.concatenate([[0], np.cumsum(terms)]) for terms in (centred * counts, counts))
    # The side that has given less so far gives next, so the walk is a merge of two running sums.
    given = np.concatenate([sums[start:-1] - sums[start], sums[start:0:-1] - sums[start]])
    upwards = np.argsort(given, kind="stable") < len(levels) - start
    high = start + np.concatenate([[0], np.cumsum(upwards)])
    low = high - np.arange(len(high))
    below = sums[low] ** 2 / np.maximum(sizes[low], 1)
    above = (sums[-1] - sums[high]) ** 2 / np.maximum(sizes[-1] - sizes[high], 1)
    best = np.argmax(below + above)
    edges = np.concatenate([[-np.inf], levels, [np.inf]])
    a, b = (float(edges[cut] + edges[cut + 1]) / 2 for cut in (low[best], high[best]))
    return a, b


def quantize(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """01, 00 or 10 for the low, middle and high region of each axis with thresholds; then the other signs.

    A bit is given as how far the value lies on the side that sets it.
    """
    double = len(thresholds)
    margins = np.empty((len(values), values.shape[1] + double))
    margins[:, : 2 * double : 2] = values[:, :double] - thresholds[:, 1]
    margins[:, 1 : 2 * double : 2] = np.nextafter(thresholds[:, 0], np.inf) - values[:, :double]
    margins[:, : 2 * double][:, np.isinf(thresholds[:, ::-1].ravel())] = 0  # an empty outer region
    margins[:, 2 * double :] = values[:, double:]
    return margins


class QuantizedProjection(ProjectionHasher):
    """Any projection, followed by a quantizer that spends `double_share` of the bits two to an axis."""

    projection: Annotated[str, OneOf(PROJECTIONS)] = "pca"

    def double_share(self) -> float:
        raise NotImplementedError

    def learn(self, data: TrainingSet) -> None:
        double = double_axes(self.bits, self.double_share())
        fitted = PROJECTIONS[self.projection](data.x, self.bits - double, np.random.default_rng(self.seed))
        self.keep(fitted)
        leading = Projection(fitted.weights[:, :double], fitted.offset[:double], fitted.periodic)(data.x)
        self.thresholds_ = np.array([double_bit_thresholds(axis.copy()) for axis in leading.T]).reshape(-1, 2)

    def encode(self, x: np.ndarray) -> np.ndarray:
        return quantize(super().encode(x), self.thresholds_)
