"""Training rows, meta set, database and queries, from the labels, a protocol and a seed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from metahash_bench.data.noise import corrupt
from metahash_bench.data.profiles import thinned_counts
from metahash_bench.data.protocol import Protocol
from metahash_bench.digest import digest
from metahash_bench.errors import InputError, check_number

if TYPE_CHECKING:
    from metahash_bench.data.dataset import Dataset

VALIDATION_SHARE = 0.1
MAX_VALIDATION_QUERIES = 5000

# Each decision has its own random stream, so that changing one setting leaves the other decisions alone.
_QUERIES, _ORDER, _NOISE = range(3)


@dataclass(frozen=True, eq=False)
class Split:
    """`train`, `database` and `queries` are rising data set rows; `meta` holds positions in `train`.

    `train_labels` include the noise. `class_counts` count the training rows by their true labels.
    """

    train: np.ndarray
    train_labels: np.ndarray
    meta: np.ndarray
    database: np.ndarray
    queries: np.ndarray
    class_counts: np.ndarray
    digest: str

    @property
    def realised_ratio(self) -> float:
        """Largest over smallest class in the training set, meta rows included."""
        counts = self.class_counts[self.class_counts > 0]
        return float(counts.max() / counts.min())


class _Queues:
    """Rows shuffled into one queue per class. A multi-label row joins the queue of its rarest label."""

    def __init__(self, labels: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> None:
        shuffled = rng.permutation(rows)
        group = labels[shuffled] if labels.ndim == 1 else _rarest_label(labels[shuffled])
        sizes = np.bincount(group)
        self.sizes = sizes[sizes > 0]
        self._rows = shuffled[np.argsort(group.astype(np.min_scalar_type(len(sizes))), kind="stable")]
        self._place = np.arange(len(rows)) - np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)

    def first(self, counts: np.ndarray) -> np.ndarray:
        return np.sort(self._rows[self._place < np.repeat(counts, self.sizes)])

    def last(self, counts: np.ndarray) -> np.ndarray:
        return np.sort(self._rows[self._place >= np.repeat(self.sizes - counts, self.sizes)])


def make_split(dataset: "Dataset", protocol: Protocol, imbalance: float, noise: float, seed: int) -> Split:
    """Split a data set. `imbalance=1` thins nothing, and `noise` is the share of wrong training labels."""
    labels = dataset.labels
    _check_settings(labels, protocol, imbalance, noise, seed)
    queries, pool, database = _test_split(dataset, protocol, seed)
    if protocol.validation:
        pool, database = _without(pool, queries), _without(database, queries)
    _check_pool(labels[pool], protocol, noise)

    queues = _Queues(labels, pool, np.random.default_rng([seed, _ORDER]))
    meta_counts, counts = _training_counts(queues.sizes, protocol, imbalance)
    if protocol.validation:
        # Queries leave from the back of each queue, so only classes that train on nearly all rows lose any.
        held = _validation_counts(queues.sizes)
        counts = np.minimum(counts, queues.sizes - held)
        queries = queues.last(held)
        database = _without(database, queries)
    train, meta_rows = queues.first(counts), queues.first(meta_counts)
    if protocol.database == "train":
        database = train
    _check_sizes(queries, database, protocol)

    train_labels = labels[train]
    if labels.ndim == 2:
        class_counts = train_labels.sum(axis=0)
        meta_rows = meta_rows[labels[meta_rows].any(axis=1)]
    else:
        class_counts = np.bincount(train_labels, minlength=len(dataset.class_names))
    meta = np.searchsorted(train, meta_rows)
    if noise:
        rng = np.random.default_rng([seed, _NOISE])
        train_labels = corrupt(train_labels, meta, protocol.noise_kind, noise, rng)
    rows = train, train_labels, meta, database, queries
    return Split(*rows, class_counts, digest(protocol.database, *rows))


def _test_split(dataset: "Dataset", protocol: Protocol, seed: int) -> tuple[np.ndarray, ...]:
    """The test queries, the rows that training may draw on, and the database."""
    everything = np.arange(len(dataset.labels))
    if protocol.queries != "test":
        queries = _drawn_queries(dataset.labels, protocol, np.random.default_rng([seed, _QUERIES]))
        rest = _without(everything, queries)
        return queries, rest, rest
    given = dataset.train, dataset.database
    if dataset.test is not None:
        rest = _without(everything, dataset.test)
        return _rising(dataset.test), *(rest if rows is None else _rising(rows) for rows in given)
    # Like a given test split, this one ignores the seed: tuning with one seed sees no other's queries.
    queues = _Queues(dataset.labels, everything, np.random.default_rng([0, _QUERIES]))
    share = np.rint(queues.sizes * protocol.test_share).astype(np.int64)
    queries = queues.first(np.minimum(np.maximum(share, 1), queues.sizes - 1))
    return queries, *(_without(everything if rows is None else _rising(rows), queries) for rows in given)


def _drawn_queries(labels: np.ndarray, protocol: Protocol, rng: np.random.Generator) -> np.ndarray:
    if protocol.query_count > len(labels) - 2:
        raise InputError(
            f"{len(labels)} rows are too few for {protocol.query_count} queries and a training set; "
            "lower protocol.query_count"
        )
    if protocol.queries == "random":
        return np.sort(rng.choice(len(labels), protocol.query_count, replace=False))
    queues = _Queues(labels, np.arange(len(labels)), rng)
    return queues.first(_evenly(protocol.query_count, queues.sizes - 1))


def _training_counts(
    sizes: np.ndarray, protocol: Protocol, imbalance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Per class, the meta rows and all training rows."""
    if protocol.train_count is not None:
        sizes = _evenly(protocol.train_count, sizes)
    meta = np.minimum(protocol.meta_per_class, sizes // 2)
    if imbalance == 1:
        return meta, sizes
    return meta, meta + thinned_counts(sizes - meta, protocol.profile, imbalance)


def _validation_counts(sizes: np.ndarray) -> np.ndarray:
    total = min(int(VALIDATION_SHARE * np.median(sizes) * len(sizes)), MAX_VALIDATION_QUERIES)
    return _evenly(total, sizes // 2)


def _evenly(total: int, available: np.ndarray) -> np.ndarray:
    """An equal part of `total` for each class, or what the class has."""
    return np.minimum(max(total // len(available), 1), available)


def _rarest_label(labels: np.ndarray) -> np.ndarray:
    """Each row's least frequent label. Rows without any form a class of their own."""
    order = np.argsort(labels.sum(axis=0), kind="stable")
    return np.where(labels.any(axis=1), labels[:, order].argmax(axis=1), len(order))


def _rising(rows: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(rows))


def _without(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return rows[np.isin(rows, others, invert=True, kind="table")]


def _check_settings(
    labels: np.ndarray, protocol: Protocol, imbalance: float, noise: float, seed: int
) -> None:
    protocol.check()
    check_number("imbalance", imbalance, 1)
    check_number("noise", noise, 0, 1)
    check_number("seed", seed, 0, 2**32 - 1, whole=True)
    if labels.ndim == 2 and (imbalance != 1 or noise):
        raise InputError("thinning and label noise need one label per image; use imbalance=1 and noise=0")


def _check_pool(labels: np.ndarray, protocol: Protocol, noise: float) -> None:
    if len(labels) < 2:
        raise InputError(f"training needs at least 2 rows, and {len(labels)} are left beside the queries")
    classes = np.count_nonzero(labels.any(axis=0) if labels.ndim == 2 else np.bincount(labels))
    if classes < (2 if protocol.truth == "label" or noise else 1):
        raise InputError(
            f"the training pool holds {classes} class(es), and scoring by label or label noise needs two; "
            "for data of one class use protocol.truth=euclidean"
        )


def _check_sizes(queries: np.ndarray, database: np.ndarray, protocol: Protocol) -> None:
    if not len(queries):
        raise InputError("there are no queries: the test split is empty, or no class has a row to spare")
    if not len(database):
        raise InputError("the database is empty")
    if protocol.truth == "euclidean" and protocol.neighbours >= len(database):
        raise InputError(
            f"protocol.neighbours must be below the {len(database)} database rows, not {protocol.neighbours}"
        )
