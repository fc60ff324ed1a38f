"""Projections: features → one real value per axis, which a quantizer turns into bits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from metahash_bench.hasher import Hasher
from metahash_bench.methods.common.pca import fit_pca
from metahash_bench.methods.common.rotation import ITERATIONS, fit_rotation
from metahash_bench.methods.common.rows import column_mean


class Projection(NamedTuple):
    """x → x @ weights − offset, or the cosine of that if `periodic`."""

    weights: np.ndarray
    offset: np.ndarray
    periodic: bool = False

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values = x @ self.weights
        values -= self.offset
        return np.cos(values, out=values) if self.periodic else values


class ProjectionHasher(Hasher):
    """Encodes by the sign of the projection that `learn` hands to `keep`."""

    def keep(self, projection: Projection) -> None:
        self.weights_, self.offset_, self.periodic_ = projection

    def encode(self, x: np.ndarray) -> np.ndarray:
        return Projection(self.weights_, self.offset_, self.periodic_)(x)


def _centred(mean: np.ndarray, weights: np.ndarray) -> Projection:
    weights = np.array(weights, np.float32, order="C")
    return Projection(weights, mean @ weights)


def random_projection(x: np.ndarray, axes: int, rng: np.random.Generator) -> Projection:
    return _centred(column_mean(x), rng.standard_normal((axes, x.shape[1])).T)


def pca_projection(x: np.ndarray, axes: int, rng: np.random.Generator) -> Projection:
    pca = fit_pca(x)
    return _centred(pca.mean, pca.leading(axes))


def itq_projection(
    x: np.ndarray, axes: int, rng: np.random.Generator, iterations: int = ITERATIONS
) -> Projection:
    principal = pca_projection(x, axes, rng)
    rotation = fit_rotation(principal(x), iterations, rng)
    return Projection(principal.weights @ rotation, principal.offset @ rotation)


def spectral_projection(x: np.ndarray, axes: int, rng: np.random.Generator) -> Projection:
    """The slowest standing waves in the box that the training rows span along their principal axes."""
    pca = fit_pca(x)
    principal = _centred(pca.mean, pca.axes[:, :axes])
    values = principal(x)
    low, high = values.min(axis=0), values.max(axis=0)
    frequencies = np.pi * np.arange(1, axes + 1, dtype=np.float32)[:, None] / (high - low)
    mode, axis = np.divmod(np.argsort(frequencies, axis=None, kind="stable")[:axes], len(low))
    frequency = frequencies[mode, axis]
    weights = np.ascontiguousarray(principal.weights[:, axis] * frequency)
    return Projection(weights, (principal.offset + low)[axis] * frequency, periodic=True)


PROJECTIONS: dict[str, Callable[[np.ndarray, int, np.random.Generator], Projection]] = {
    "pca": pca_projection,
    "itq": itq_projection,
    "random": random_projection,
    "spectral": spectral_projection,
}
