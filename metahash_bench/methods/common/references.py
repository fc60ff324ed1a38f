"""The base of the references that compare the features themselves, whole or compressed."""

from typing import Annotated, Any

import numpy as np

from metahash_bench.hasher import Hasher
from metahash_bench.metrics.distances import Distance, euclidean_query, unit_rows
from metahash_bench.spec import Role


class FeatureReference(Hasher):
    distance: Annotated[Distance, Role.DISTANCE] = "cosine"

    reference = True

    @property
    def ranks_by_value(self) -> bool:
        return True

    def comparable(self, x: np.ndarray) -> np.ndarray:
        """Rows whose Euclidean distances give the order that `distance` asks for."""
        return unit_rows(x) if self.distance == "cosine" else x

    def index(self) -> Any:
        """An empty faiss index that takes its codes."""
        raise NotImplementedError

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        """The rows as that index takes them."""
        return self.comparable(x)

    def coordinates_of(self, x: np.ndarray) -> np.ndarray:
        return self.query_vectors(x)[:, :-1].copy()

    def relax(self, x: np.ndarray) -> np.ndarray:
        return euclidean_query(self.coordinates(x))


def bits_of(packed: np.ndarray, count: int | None = None) -> np.ndarray:
    """In faiss's order, from the lowest bit of each byte."""
    return np.unpackbits(packed, axis=1, count=count, bitorder="little").view(bool)


def bytes_of(codes: np.ndarray) -> np.ndarray:
    return np.packbits(codes, axis=1, bitorder="little")
