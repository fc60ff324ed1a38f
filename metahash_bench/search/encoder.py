"""From images or vectors to codes, with a hasher and the extractor that it was trained on."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.features.cache import cached_features
from metahash_bench.data.features.extraction import extract, resolve
from metahash_bench.data.images.collection import ArrayImages, Images
from metahash_bench.data.labels import class_sizes, has_label
from metahash_bench.data.matrix import take_rows
from metahash_bench.data.signature import share_along
from metahash_bench.digest import digest
from metahash_bench.errors import InputError
from metahash_bench.metrics.distances import unit_rows
from metahash_bench.metrics.packing import pack_flags
from metahash_bench.search.defaults import BITS, default_method, settings_for
from metahash_bench.search.files import unlabelled
from metahash_bench.search.snapshot import usual_length
from metahash_bench.spec import Extractor, Role
from metahash_bench.storage import home

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher

MAX_STRETCH = 3
MIN_CHECKED = 16  # fewer vectors say too little about their model
MIN_LIKENESS = 0.1  # other photographs through the same model have 0.3 or more


def is_fitted(hasher: Hasher) -> bool:
    return hasattr(hasher, "n_features_in_")


def same_hasher(given: Hasher, stored: Hasher) -> bool:
    """Equal in method, in bits and in every array that was learned."""
    if given.name != stored.name or given.bits != stored.bits:
        return False
    state, kept = given.get_state(), stored.get_state()
    return all(np.array_equal(v, kept.get(k, [])) for k, v in state.items() if isinstance(v, np.ndarray))


@dataclass(frozen=True)
class Encoder:
    """Without an extractor, the hasher has a backbone of its own and takes images."""

    hasher: Any
    extractor: Extractor | None

    @classmethod
    def of(cls, hasher: Hasher, extractor: Extractor | None, dataset: Dataset | None = None) -> Self:
        """Settle the extractor's open choices, for the data set if there is one."""
        if hasher.ranks_by_value and not hasattr(hasher, "index"):
            raise InputError(f"with these settings, {hasher.name} has codes that faiss cannot search")
        if hasher.playing(Role.BACKBONE) is not None:
            if extractor is not None:
                raise InputError("this hasher has a fine-tuned backbone of its own and takes no features")
            return cls(hasher, None)
        own = (
            Extractor(**settings)
            if dataset is None and (settings := getattr(hasher, "extractor_", None))
            else None
        )
        extractor = extractor or own or Extractor()
        if own and extractor.size is None:
            extractor = replace(extractor, size=own.size, grey=own.grey)
        if dataset is not None or extractor.kind != "given":
            extractor = resolve(extractor, dataset or unlabelled(_blank()))
        # Anyone's array of the same features will do; `check_vectors` sees whether they are.
        if own and own != extractor and "given" not in (own.kind, extractor.kind):
            raise InputError(
                f"the hasher was trained on {own.label} at {own.size} px, "
                f"not on {extractor.label} at {extractor.size} px"
            )
        return cls(hasher, extractor)

    @property
    def takes_images(self) -> bool:
        return self.extractor is None or self.extractor.kind != "given"

    def fit(self, dataset: Dataset) -> float:
        """Train on all but the test split. Extraction and training both continue after an interruption.

        Returns the mean cosine distance between the rows.
        """
        from metahash_bench.metrics.reranking import spread

        rows = training_rows(dataset)
        known = has_label(dataset.labels[rows]) | (not self.hasher.supervised)
        if not known.any():
            raise InputError(
                f"{self.hasher.name} learns from labels, and there are none; give class folders or a column "
                "of labels with --train, or leave the method out"
            )
        everything = cached_features(dataset, self.extractor) if self.extractor else dataset.images
        x, more = (take_rows(everything, rows[mask]) for mask in (known, ~known))
        meta = None if dataset.trusted is None else np.flatnonzero(np.isin(rows[known], dataset.trusted))
        identity = digest(dataset.digest, self.hasher.name, repr((self.hasher.get_params(), self.extractor)))
        checkpoint = home() / "checkpoints" / f"index-{identity}.ckpt"
        self.hasher.fit_resuming(x, dataset.labels[rows[known]], meta, checkpoint, unlabelled=more)
        self.hasher.extractor_ = self.extractor and asdict(self.extractor)
        checkpoint.unlink(missing_ok=True)
        return spread(unit_rows(x[:: len(x) // 4096 + 1])) if self.extractor else 1.0

    def check(self) -> None:
        """Refuse a hasher that was trained on features of another width."""
        if self.extractor is None or not self.takes_images:
            return
        width = self.features(_blank()).shape[1]
        if width != self.hasher.n_features_in_:
            raise InputError(
                f"the hasher was trained on {self.hasher.n_features_in_} features, but "
                f"{self.extractor.label} at {self.extractor.size} px gives {width}; "
                "name the features and size that it was trained on"
            )

    def check_vectors(self, x: np.ndarray, length: float) -> None:
        """Refuse features that are plainly of another model, or far from this `length`."""
        hasher, advice = self.hasher, "; if they are the same after all, pass --no-check (check=False)"
        if hasher.n_features_in_ and x.shape[1] != hasher.n_features_in_:
            raise InputError(
                f"the hasher was trained on {hasher.n_features_in_} features, not on {x.shape[1]}"
            )
        if length and not 1 / MAX_STRETCH < (found := usual_length(x)) / length < MAX_STRETCH:
            raise InputError(
                f"these vectors have a length of {found:.3g}, and those in the index of {length:.3g}{advice}"
            )
        if len(x) >= MIN_CHECKED and hasattr(hasher, "feature_axes_"):
            chance = hasher.feature_axes_.shape[1] / x.shape[1]
            least = chance + MIN_LIKENESS * (hasher.feature_share_ - chance)
            if hasher.feature_share_ > 3 * chance and share_along(hasher.feature_axes_, x) < least:
                raise InputError(
                    f"these vectors are not from the model whose features the hasher was trained on{advice}"
                )

    def features(self, images: Images) -> np.ndarray:
        if not self.takes_images:
            raise InputError(
                "this index holds given features, which cannot be computed from images; give it vectors"
            )
        return extract(self.extractor, images) if self.extractor else self.hasher.embed(images)

    def packed(self, features: np.ndarray) -> np.ndarray:
        return pack_flags(
            self.hasher.transform(features) if self.extractor else self.hasher.transform_embedded(features),
            "codes",
        )


def training_rows(dataset: Dataset) -> np.ndarray:
    rows = np.arange(len(dataset.labels)) if dataset.train is None else dataset.train
    return np.setdiff1d(rows, [] if dataset.test is None else dataset.test)


def default_hasher(
    dataset: Dataset, extractor: Extractor | None, method: str | None, bits: int | None
) -> Hasher:
    from metahash_bench.hasher import create

    rows = training_rows(dataset)
    classes, bits = (
        int(np.count_nonzero(class_sizes(dataset.labels[rows], len(dataset.class_names)))),
        BITS if bits is None else bits,
    )
    if method is None:
        width = bits if classes > 1 else cached_features(dataset, extractor or Extractor()).shape[1]
        method = default_method(classes, len(rows), width, bits)
    return create(method, bits=bits, **settings_for(method, bits, classes))


def _blank() -> Images:
    return ArrayImages(np.zeros((1, 32, 32, 3), np.uint8))
