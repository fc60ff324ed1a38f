"""The contract that every hashing method meets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from metahash_bench.data.labels import encode_labels
from metahash_bench.data.signature import signature_of
from metahash_bench.errors import Damaged, Diverged, InputError, Unsupported
from metahash_bench.limits import Bits, Seed, check_choice, check_fields, marked
from metahash_bench.metrics.distances import plus_minus, unit_rows
from metahash_bench.registry import METHODS
from metahash_bench.spec import Role, RunSpec
from metahash_bench.storage import load_arrays, save_arrays

FORMAT_VERSION = 2


@dataclass(frozen=True)
class TrainingSet:
    """What `Hasher.learn` gets. Read it, never write to it.

    `x` holds finite float32 features (n, d), or images when a backbone is trained. `y` holds class numbers
    0..C-1 (n,) or multi-hot rows (n, C), with no empty class; for an unsupervised method it is empty.
    `meta` lists the rows whose labels are trusted, if the caller named any. `unlabelled` holds further
    rows like `x`, if there are any; an unsupervised method finds them in `x` instead.
    """

    x: np.ndarray
    y: np.ndarray
    meta: np.ndarray | None = None
    checkpoint: Path | None = None
    unlabelled: np.ndarray | None = None

    @property
    def multilabel(self) -> bool:
        return self.y.ndim == 2

    @cached_property
    def counts(self) -> np.ndarray:
        """Rows per class."""
        return self.y.sum(axis=0) if self.multilabel else np.bincount(self.y)

    @cached_property
    def onehot(self) -> np.ndarray:
        """Labels as a boolean (n, C) matrix."""
        return self.y if self.multilabel else self.y[:, None] == np.arange(len(self.counts))

    @cached_property
    def sparse_labels(self) -> sparse.csr_array:
        """`onehot` as float32, in memory that does not grow with the classes."""
        rows, classes = np.nonzero(self.y) if self.multilabel else (np.arange(len(self.y)), self.y)
        return sparse.csr_array(
            (np.ones(len(rows), np.float32), (rows, classes)), (len(self.y), len(self.counts))
        )


@dataclass_transform(kw_only_default=True, eq_default=False)
@dataclass(kw_only=True, eq=False, repr=False)
class Hasher(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer from features to boolean codes.

    A subclass declares its hyperparameters as annotated class attributes and writes `learn` and `encode`.
    What it learns goes into attributes that end in `_`; arrays and JSON values among them are saved.
    Its `search_space` adds to those of its bases; an empty entry takes an inherited one out.
    """

    bits: Bits = RunSpec.bits
    seed: Seed = RunSpec.seed
    unit_length: bool = False  # rows are centred and scaled to length 1 before the method sees them

    name: ClassVar[str]
    supervised: ClassVar[bool] = False
    multilabel: ClassVar[bool] = True
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {"unit_length": (False, True)}
    rows_per_batch: ClassVar[int] = 4096
    max_classes: ClassVar[int | None] = None
    trusts_meta: ClassVar[bool] = (
        False  # a run gives it a meta set only if those labels are known to be right
    )
    reference: ClassVar[bool] = False  # no hasher of the field, so tables set it apart
    sized: ClassVar[bool] = True  # `bits` is the length of its code
    lossless: ClassVar[bool] = False  # its code is the features themselves, so a run does not store it

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclass(kw_only=True, eq=False, repr=False)(cls)
        space: dict[str, Sequence[Any]] = {}
        for base in reversed(cls.__mro__):
            own = vars(base).get("search_space", {})
            space = {key: values for key, values in space.items() if key not in own} | dict(own)
        cls.search_space = space

    @classmethod
    def roles(cls) -> dict[str, str]:
        """The setting that plays each role."""
        return {role: name for name, role in marked(cls, Role)}

    @classmethod
    def upgrade(cls, params: dict[str, Any], state: dict[str, Any]) -> None:
        """Bring what a file of format version 1 holds up to date, in place."""

    def playing(self, role: Role) -> Any:
        """The value of the setting that plays a role, or None."""
        return getattr(self, self.roles()[role]) if role in self.roles() else None

    def learn(self, data: TrainingSet) -> None:
        """Fit the method. Raise `Unsupported` if it cannot run on this data."""
        raise NotImplementedError

    def encode(self, x: np.ndarray) -> np.ndarray:
        """One value per row and bit. Values above 0 (or True) become set bits."""
        raise NotImplementedError

    @property
    def code_bits(self) -> int:
        """The length of a fitted hasher's code."""
        return self.bits

    @property
    def ranks_by_value(self) -> bool:
        """Whether the Hamming distance between its codes means nothing, and only its vectors rank them."""
        return False

    def relax(self, x: np.ndarray) -> np.ndarray:
        """What stands for a query when its code is not taken."""
        values = np.asarray(self.encode(x))
        return plus_minus(values) if values.dtype == bool else values

    def item_vectors(self, codes: np.ndarray) -> Any:
        """The larger their inner product with one of `query_vectors`, the nearer these codes are to it.

        Boolean values stand for ±1.
        """
        return codes

    def check(self) -> None:
        """Raise `InputError` for a wrong hyperparameter. Sweeps call this before any work starts."""
        check_fields(self, declared=True)

    def warm_up(self) -> None:
        """Import what `learn` needs, so that a timed fit does not pay for it."""

    def diagnostics(self) -> dict[str, Any]:
        """JSON values about the last fit that a run should keep, such as training curves."""
        return {}

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        meta: ArrayLike | None = None,
        checkpoint: str | Path | None = None,
        unlabelled: ArrayLike | None = None,
    ) -> Self:
        """Learn the hash function.

        `y` holds a label of any type per row, or multi-hot rows. `meta` lists the rows of a meta set.
        `unlabelled` holds more rows like `x`, which a method ignores if it has no use for them.
        A long training saves its progress in the file `checkpoint`, and continues from it.
        """
        self.check()
        for key in self._fitted():
            delattr(self, key)
        data = self.training_set(x, y, meta, unlabelled)
        data = replace(data, checkpoint=None if checkpoint is None else Path(checkpoint))
        self.learn(self._with_unit_length(data))
        self.n_features_in_ = self._width(data.x)
        if self.n_features_in_:
            self.feature_axes_, self.feature_share_ = signature_of(data.x)
        return self

    def training_set(
        self, x: ArrayLike, y: ArrayLike | None, meta: ArrayLike | None, unlabelled: Any = None
    ) -> TrainingSet:
        """The arguments of `fit`, checked and in the form that `learn` gets."""
        rows = self._rows(x)
        if len(rows) < 2:
            raise InputError(f"training needs at least 2 rows, not {len(rows)}")
        if y is not None and len(labels := np.atleast_1d(y)) != len(rows):
            raise InputError(f"there are {len(rows)} training rows but {len(labels)} labels")
        rows, more = self._batch(rows, 0, len(rows)), None
        if unlabelled is not None and len(unlabelled):
            more = self._batch(self._rows(unlabelled), 0, len(unlabelled))
            if self._width(more) != self._width(rows):
                raise InputError(f"x has {rows.shape[1]} features, but unlabelled has {more.shape[1]}")
            if not self.supervised and isinstance(rows, np.ndarray):
                rows, more = np.concatenate([rows, more]), None
        return TrainingSet(
            rows,
            self._labels(y) if self.supervised else np.empty(0, np.int64),
            None if meta is None else _meta_rows(meta, len(rows)),
            unlabelled=more,
        )

    def fit_resuming(
        self, x: Any, y: ArrayLike, meta: ArrayLike | None, checkpoint: Path, **more: Any
    ) -> None:
        """`fit` with a checkpoint that is the caller's own, and so may be thrown away if it is damaged."""
        try:
            self.fit(x, y, meta=meta, checkpoint=checkpoint, **more)
        except Damaged:
            checkpoint.unlink(missing_ok=True)
            self.fit(x, y, meta=meta, checkpoint=checkpoint, **more)

    def transform(self, x: ArrayLike) -> np.ndarray:
        """Boolean codes of shape (n, `code_bits`)."""
        rows, start = self._checked(x), 0
        codes = np.empty((len(rows), self.code_bits), bool)
        for size, values in self._in_batches(self.encode, rows):
            if values.shape != (size, self.code_bits):
                raise InputError(f"encode returned shape {values.shape} instead of {(size, self.code_bits)}")
            codes[start : (start := start + size)] = signs_of(values)
        return codes

    def query_vectors(self, x: ArrayLike) -> np.ndarray:
        """A row of real values for each query of an asymmetric ranking."""
        batches = self._in_batches(self.relax, self._checked(x))
        return np.concatenate([finite(values) for _, values in batches], dtype=np.float32)

    def save(self, path: str | Path) -> None:
        """Write one safetensors file that `metahash_bench.load` opens."""
        check_is_fitted(self, "n_features_in_")
        state = self.get_state()
        arrays = {key: value for key, value in state.items() if isinstance(value, np.ndarray)}
        values = {key: value for key, value in state.items() if key not in arrays}
        for key, value in values.items():
            if not isinstance(value, bool | int | float | str | list | dict | np.generic | None):
                raise InputError(f"cannot save {key}, a {type(value).__name__}: keep arrays and JSON values")
        header = {"method": self.name, "params": self.get_params(), "values": values}
        save_arrays(Path(path), "hasher", FORMAT_VERSION, header, arrays)

    def get_state(self) -> dict[str, Any]:
        """All that was learned, as arrays and JSON values."""
        return self._fitted()

    def set_state(self, state: dict[str, Any]) -> None:
        self.__dict__.update({key: value for key, value in state.items() if key.endswith("_")})

    def _fitted(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key.endswith("_") and key[0] != "_"}

    def _with_unit_length(self, data: TrainingSet) -> TrainingSet:
        if not self.unit_length:
            return data
        self.unit_centre_ = data.x.mean(axis=0, dtype=np.float64).astype(np.float32)
        more = None if data.unlabelled is None else self._scaled(data.unlabelled)
        return replace(data, x=self._scaled(data.x), unlabelled=more)

    def _scaled(self, x: np.ndarray) -> np.ndarray:
        return unit_rows(x - self.unit_centre_) if hasattr(self, "unit_centre_") else x

    def _checked(self, x: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "n_features_in_")
        if self._width(rows := self._rows(x)) != self.n_features_in_:
            raise InputError(f"the hasher was fitted on {self.n_features_in_} features, not {rows.shape[1]}")
        return rows

    def _in_batches(
        self, function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        for start in range(0, len(rows), self.rows_per_batch):
            batch = self._batch(rows, start, min(start + self.rows_per_batch, len(rows)))
            yield len(batch), np.asarray(function(self._scaled(batch)))

    def _rows(self, x: ArrayLike) -> np.ndarray:
        rows = np.asarray(x)
        if rows.ndim != 2 or not rows.shape[1] or rows.dtype.kind not in "biuf":
            raise InputError(f"features must be numbers of shape (rows, d), not {rows.dtype} {rows.shape}")
        return rows

    def _width(self, rows: np.ndarray) -> int:
        return int(rows.shape[1])

    def _batch(self, rows: np.ndarray, start: int, stop: int) -> np.ndarray:
        batch = np.ascontiguousarray(rows[start:stop], dtype=np.float32)
        # A NaN or infinity anywhere in a row survives the product, which needs no (n, d) mask.
        with np.errstate(invalid="ignore"):
            bad = np.flatnonzero(np.isnan(batch @ np.zeros(batch.shape[1], np.float32)))
        if len(bad):
            raise InputError(f"features hold NaN or infinite values, first in row {start + bad[0]}")
        return batch

    def _labels(self, y: ArrayLike | None) -> np.ndarray:
        if y is None:
            raise InputError(f"{self.name} is supervised: pass labels to fit")
        labels = encode_labels(y)[0]
        labels = (
            encode_labels(labels)[0] if labels.ndim == 1 else labels[:, labels.any(axis=0)]
        )  # no empty class
        classes = labels.shape[1] if labels.ndim == 2 else labels.max() + 1
        if classes < 2:
            raise InputError(f"{self.name} needs at least two classes, and the labels hold {classes}")
        if classes > (self.max_classes or classes):
            raise Unsupported(f"{self.name} takes up to {self.max_classes:,} classes, not {classes:,}")
        if labels.ndim == 2 and not self.multilabel:
            raise Unsupported(f"{self.name} needs exactly one label per image")
        return labels


def finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise Diverged("the fitted hash function gives NaN or infinite values")
    return values


def signs_of(values: np.ndarray) -> np.ndarray:
    return finite(values) > 0


def create(name: str, **params: Any) -> Hasher:
    """An unfitted hasher, for example `create("pca_abq", bits=32, seed=0, lam=0.75)`."""
    hasher = METHODS[name]()
    known = hasher.get_params()
    for key in params:
        check_choice(f"{name} setting", key, known)
    hasher.__dict__.update(params)
    hasher.check()
    return hasher


def load(path: str | Path, backbone: Any = None) -> Hasher:
    """Open a file written by `Hasher.save`. Nothing in the file is run.

    A hasher that was trained with a network of your own needs one like it as `backbone`.
    """
    header, arrays = load_arrays(Path(path), "hasher", FORMAT_VERSION)
    params, state = header["params"], header["values"] | arrays
    if header["version"] == 1:
        METHODS[header["method"]].upgrade(params, state)
    hasher = create(header["method"], **params)
    hasher.set_state(state | ({} if backbone is None else {"backbone": backbone}))
    return hasher


def _meta_rows(meta: ArrayLike, n: int) -> np.ndarray | None:
    rows = np.asarray(meta)
    if not rows.size:
        return None
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n:
        raise InputError(f"meta must list row numbers from 0 to {n - 1}")
    return rows.astype(np.int64)
