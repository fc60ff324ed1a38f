"""The split stage: training rows, meta set, database and queries, from the labels, a protocol and a seed."""

from dataclasses import dataclass, field

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.labels import class_sizes, has_label
from metahash_bench.data.protocol import set_aside, truth_of
from metahash_bench.data.queues import Queues, Stream, evenly, without
from metahash_bench.data.skew import corrupt, human_labels, thinned_counts
from metahash_bench.data.withheld import has_class, offered_rows, unseen_classes
from metahash_bench.digest import digest
from metahash_bench.errors import InputError
from metahash_bench.limits import annotations, check
from metahash_bench.spec import Protocol, RunSpec

VALIDATION_SHARE = 0.1
MAX_VALIDATION_QUERIES = 5000


@dataclass(frozen=True, eq=False)
class Split:
    """`train`, `unlabelled`, `database` and `queries` are rising data set rows.

    `meta` holds positions in `train`, and is `trusted` if its labels are known to be right.
    `train_labels` include the noise. `class_counts` count the training rows by their true labels.
    """

    train: np.ndarray
    train_labels: np.ndarray
    meta: np.ndarray
    database: np.ndarray
    queries: np.ndarray
    class_counts: np.ndarray
    digest: str
    unlabelled: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    trusted: bool = False

    @property
    def realised_ratio(self) -> float:
        """Largest over smallest class in the training set, meta rows included."""
        return ratio_of(self.class_counts)


def ratio_of(counts: np.ndarray) -> float:
    return float(counts.max() / counts[counts > 0].min()) if counts.any() else 1.0


def make_split(dataset: Dataset, protocol: Protocol, imbalance: float, noise: float, seed: int) -> Split:
    """Split a data set. `imbalance=1` thins nothing, and `noise` is the share of wrong training labels."""
    for name, value in {"imbalance": imbalance, "noise": noise, "seed": seed}.items():
        check(name, value, dict(annotations(RunSpec))[name])
    labels = dataset.labels
    queries, pool, database = set_aside(dataset, protocol, seed)
    known = has_label(labels[pool])
    if (labels.ndim == 2 or not known.any()) and (imbalance != 1 or noise):
        raise InputError("thinning and label noise need one label per image; use imbalance=1 and noise=0")
    pool, unlabelled = (pool[known], pool[~known]) if known.any() else (pool, pool[:0])
    _check_pool(dataset, pool, protocol, noise)

    vouched = (
        dataset.trusted if dataset.trusted is not None and np.isin(dataset.trusted, pool).any() else None
    )
    queues = Queues(labels, pool, Stream.ORDER.rng(seed), vouched)
    unseen = unseen_classes(dataset, pool, protocol.unseen_share, seed)
    seen = ~has_class(queues.classes, unseen) if labels.ndim == 1 else np.ones(len(queues.sizes), bool)
    counts, meta_counts = _counts(queues, seen, protocol, imbalance, vouched)
    if protocol.validation:
        # Queries leave from the back of each queue, so only classes that train on nearly all rows lose any.
        total = int(VALIDATION_SHARE * np.median(queues.sizes) * len(counts))
        held = evenly(min(total, MAX_VALIDATION_QUERIES), queues.sizes // 2)
        counts, queries = np.minimum(counts, queues.sizes - held), queues.last(held)
        database = without(database, queries)
    train = queues.first(counts)
    meta_counts = np.minimum(meta_counts, counts) * known.any()
    meta_rows = queues.first(meta_counts) if protocol.extra_meta else _balanced(queues, meta_counts)
    if labels.ndim == 2 and unseen.any():  # a row keeps its other labels, and without any it leaves
        train, meta_rows = (rows[has_class(labels[rows], ~unseen)] for rows in (train, meta_rows))
    meta = np.searchsorted(train, meta_rows)
    if protocol.unlabelled:
        others = without(np.union1d(pool, database), np.union1d(train, queries))
        unlabelled = np.union1d(unlabelled, offered_rows(dataset, protocol, queues, others, queries))
    if protocol.database == "unseen":
        queries, database = (rows[has_class(labels[rows], unseen)] for rows in (queries, database))
    database = train if protocol.database == "train" else database
    _check_sizes(queries, database, truth_of(dataset, protocol), protocol)

    train_labels = labels[train] & ~unseen if labels.ndim == 2 else labels[train]
    class_counts = class_sizes(train_labels, len(dataset.class_names))
    if noise and protocol.noise_kind == "human":
        train_labels = human_labels(dataset.human_labels, labels, noise)[train]
        train_labels[meta] = labels[meta_rows]
    elif noise:
        train_labels = corrupt(train_labels, meta, protocol.noise_kind, noise, Stream.NOISE.rng(seed))
    if noise and protocol.noise_kind == "removed":
        train = train[train_labels == labels[train]]
        train_labels, meta = labels[train], np.searchsorted(train, meta_rows)
    rows = train, train_labels, meta, database, queries
    trusted = bool(len(meta) and (noise or vouched is not None))
    identity = digest(protocol.database, *rows, *[unlabelled] * bool(len(unlabelled)))
    return Split(*rows, class_counts, identity, unlabelled, trusted)


def _counts(
    queues: Queues, seen: np.ndarray, protocol: Protocol, imbalance: float, trusted: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """How many rows of each queue are for training, and how many of those may be meta rows."""
    sizes = queues.sizes[seen]
    sizes = sizes if protocol.train_count is None else evenly(protocol.train_count, sizes)
    meta = np.full(len(sizes), protocol.meta_per_class)
    if trusted is not None and protocol.meta_per_class:
        # A class with few repeats them up to the largest count, which the median keeps small.
        own = queues.count(trusted)[seen]
        meta = np.minimum(own, max(protocol.meta_per_class, int(np.median(own))))
    extra = np.minimum(meta * protocol.extra_meta, sizes // 2)
    counts = np.zeros((2, len(seen)), np.int64)
    counts[0, seen] = (
        sizes if imbalance == 1 else extra + thinned_counts(sizes - extra, protocol.profile, imbalance)
    )
    counts[1, seen] = extra if protocol.extra_meta else meta
    return counts[0], counts[1]


def _balanced(queues: Queues, counts: np.ndarray) -> np.ndarray:
    """The first rows of each queue. A class that has too few repeats them, so all count equally."""
    repeated = [np.resize(rows, counts.max() if len(rows) else 0) for rows in queues.split(counts)]
    return np.sort(np.concatenate(repeated))


def _check_pool(dataset: Dataset, pool: np.ndarray, protocol: Protocol, noise: float) -> None:
    if len(pool) < 2:
        raise InputError(f"training needs at least 2 rows, and {len(pool)} are left beside the queries")
    classes = np.count_nonzero(class_sizes(dataset.labels[pool], len(dataset.class_names)))
    if classes == 1 and (protocol.truth == "label" or noise):
        raise InputError(
            "the training pool holds 1 class, and scoring by label or label noise needs two; "
            "for data of one class use protocol.truth=euclidean"
        )


def _check_sizes(queries: np.ndarray, database: np.ndarray, truth: str, protocol: Protocol) -> None:
    if not len(queries):
        raise InputError("there are no queries: the test split is empty, or no class has a row to spare")
    if not len(database):
        raise InputError("the database is empty")
    if truth != "label" and protocol.neighbours >= len(database):
        raise InputError(
            f"protocol.neighbours must be below the {len(database)} database rows, not {protocol.neighbours}"
        )
