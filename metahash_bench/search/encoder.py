"""From images to codes and features, with a hasher and the extractor that it was trained on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.features.cache import cached_features
from metahash_bench.data.features.extraction import extract, resolve
from metahash_bench.data.images.collection import ArrayImages, Images
from metahash_bench.data.labels import has_label
from metahash_bench.data.matrix import take_rows
from metahash_bench.digest import digest
from metahash_bench.errors import InputError
from metahash_bench.search.files import unlabelled
from metahash_bench.spec import Extractor, Role
from metahash_bench.storage import home

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher


def is_fitted(hasher: "Hasher") -> bool:
    return hasattr(hasher, "n_features_in_")


def same_hasher(given: "Hasher", stored: "Hasher") -> bool:
    """Equal in method and bits and, if `given` is fitted, in every array that was learned.

    Other settings do not count, since their defaults may have changed since `stored` was trained.
    """
    if (given.name, given.bits) != (stored.name, stored.bits):
        return False
    state, kept = given.get_state() if is_fitted(given) else {}, stored.get_state()
    return all(np.array_equal(v, kept.get(k, [])) for k, v in state.items() if isinstance(v, np.ndarray))


@dataclass(frozen=True)
class Encoder:
    """Without an extractor, the hasher has a backbone of its own and takes images."""

    hasher: Any
    extractor: Extractor | None

    @classmethod
    def of(cls, hasher: "Hasher", extractor: Extractor | None, dataset: Dataset | None = None) -> Self:
        """Settle the extractor's open choices, for the data set if there is one."""
        if hasher.ranks_by_value or not hasher.sized:
            raise InputError(
                f"an index holds Hamming codes of a given length, which {hasher.name} does not make"
            )
        if hasher.playing(Role.BACKBONE) is not None:
            if extractor is not None:
                raise InputError("this hasher has a fine-tuned backbone of its own and takes no features")
            return cls(hasher, None)
        extractor = extractor or Extractor()
        if extractor.kind == "given":
            raise InputError(
                "this hasher was trained on given features, which cannot be computed from images"
            )
        return cls(hasher, resolve(extractor, dataset or unlabelled(_blank())))

    def fit(self, dataset: Dataset) -> None:
        """Train on all but the test split. Extraction and training both continue after an interruption."""
        assert dataset.images is not None
        rows = np.arange(len(dataset.labels)) if dataset.train is None else dataset.train
        rows = np.setdiff1d(rows, [] if dataset.test is None else dataset.test)
        known = has_label(dataset.labels[rows]) | (not self.hasher.supervised)
        everything = cached_features(dataset, self.extractor) if self.extractor else dataset.images
        x, more = (take_rows(everything, rows[mask]) for mask in (known, ~known))
        meta = None if dataset.trusted is None else np.flatnonzero(np.isin(rows[known], dataset.trusted))
        identity = digest(dataset.digest, self.hasher.name, repr((self.hasher.get_params(), self.extractor)))
        checkpoint = home() / "checkpoints" / f"index-{identity}.ckpt"
        self.hasher.fit_resuming(x, dataset.labels[rows[known]], meta, checkpoint, unlabelled=more)
        checkpoint.unlink(missing_ok=True)

    def check(self) -> None:
        """Refuse a hasher that was trained on features of another width."""
        if self.extractor is None:
            return
        width = self.features(_blank()).shape[1]
        if width != self.hasher.n_features_in_:
            raise InputError(
                f"the hasher was trained on {self.hasher.n_features_in_} features, but "
                f"{self.extractor.label} at {self.extractor.size} px gives {width}; "
                "name the features and size that it was trained on"
            )

    def features(self, images: Images) -> np.ndarray:
        return extract(self.extractor, images) if self.extractor else self.hasher.embed(images)

    def codes(self, features: np.ndarray) -> np.ndarray:
        return self.hasher.transform(features) if self.extractor else self.hasher.transform_embedded(features)


def _blank() -> Images:
    return ArrayImages(np.zeros((1, 32, 32, 3), np.uint8))
