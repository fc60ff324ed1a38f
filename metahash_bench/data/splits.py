"""The split stage: training rows, meta set, database and queries, from the labels, a protocol and a seed."""

from dataclasses import dataclass

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.protocol import set_aside
from metahash_bench.data.queues import Queues, Stream, evenly, without
from metahash_bench.data.skew import corrupt, thinned_counts
from metahash_bench.digest import digest
from metahash_bench.errors import InputError
from metahash_bench.limits import annotations, check
from metahash_bench.spec import Protocol, RunSpec

VALIDATION_SHARE = 0.1
MAX_VALIDATION_QUERIES = 5000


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


def make_split(dataset: Dataset, protocol: Protocol, imbalance: float, noise: float, seed: int) -> Split:
    """Split a data set. `imbalance=1` thins nothing, and `noise` is the share of wrong training labels."""
    for name, value in {"imbalance": imbalance, "noise": noise, "seed": seed}.items():
        check(name, value, dict(annotations(RunSpec))[name])
    labels = dataset.labels
    if labels.ndim == 2 and (imbalance != 1 or noise):
        raise InputError("thinning and label noise need one label per image; use imbalance=1 and noise=0")
    queries, pool, database = set_aside(dataset, protocol, seed)
    _check_pool(labels[pool], protocol, noise)

    queues = Queues(labels, pool, Stream.ORDER.rng(seed))
    sizes = queues.sizes if protocol.train_count is None else evenly(protocol.train_count, queues.sizes)
    extra = np.minimum(protocol.meta_per_class * protocol.extra_meta, sizes // 2)
    counts = sizes if imbalance == 1 else extra + thinned_counts(sizes - extra, protocol.profile, imbalance)
    if protocol.validation:
        # Queries leave from the back of each queue, so only classes that train on nearly all rows lose any.
        total = int(VALIDATION_SHARE * np.median(queues.sizes) * len(sizes))
        held = evenly(min(total, MAX_VALIDATION_QUERIES), queues.sizes // 2)
        counts, queries = np.minimum(counts, queues.sizes - held), queues.last(held)
        database = without(database, queries)
    train = queues.first(counts)
    meta_rows = queues.first(extra) if protocol.extra_meta else _inner_meta(queues, counts, protocol)
    database = train if protocol.database == "train" else database
    _check_sizes(queries, database, protocol)

    train_labels = labels[train]
    if labels.ndim == 2:
        class_counts = train_labels.sum(axis=0)
        meta_rows = meta_rows[labels[meta_rows].any(axis=1)]
    else:
        class_counts = np.bincount(train_labels, minlength=len(dataset.class_names))
    meta = np.searchsorted(train, meta_rows)
    if noise:
        train_labels = corrupt(train_labels, meta, protocol.noise_kind, noise, Stream.NOISE.rng(seed))
    rows = train, train_labels, meta, database, queries
    return Split(*rows, class_counts, digest(protocol.database, *rows))


def _inner_meta(queues: Queues, counts: np.ndarray, protocol: Protocol) -> np.ndarray:
    """Some of each class's training rows. A class that has too few repeats them, so all count equally."""
    counts = np.minimum(counts, protocol.meta_per_class)
    return np.sort(np.concatenate([np.resize(rows, counts.max()) for rows in queues.split(counts)]))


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
