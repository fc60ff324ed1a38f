"""Labels that a protocol withholds: of whole classes, and of the rows that thinning leaves over."""

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.labels import class_sizes
from metahash_bench.data.queues import Queues, Stream, without
from metahash_bench.data.skew import thinned_counts
from metahash_bench.errors import InputError
from metahash_bench.spec import Protocol


def unseen_classes(dataset: Dataset, pool: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A mask of the classes. Seeds take folds in turn: with a quarter unseen, seeds 0 to 3 share none."""
    unseen = np.zeros(len(dataset.class_names), bool)
    if not share:
        return unseen
    present = np.flatnonzero(class_sizes(dataset.labels[pool], len(unseen)))
    count = max(round(share * len(present)), 1)
    if len(present) - count < 2:
        raise InputError(
            f"with {count} of {len(present)} classes unseen, fewer than two are left to train on"
        )
    shuffle, fold = divmod(seed, len(present) // count)
    unseen[Stream.UNSEEN.rng(shuffle).permutation(present)[fold * count :][:count]] = True
    return unseen


def has_class(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Whether each row has a label that is set in the mask `classes`."""
    return np.asarray(
        labels[:, classes].any(axis=1) if labels.ndim == 2 else np.append(classes, False)[labels]
    )


def offered_rows(
    dataset: Dataset, protocol: Protocol, queues: Queues, others: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    """Of the rows outside the training set, those that methods see without labels. No copy of a query is."""
    if protocol.pool_imbalance != 1:
        if dataset.labels.ndim == 2:
            raise InputError("a skewed pool needs one label per image; use protocol.pool_imbalance=1")
        counts = thinned_counts(queues.sizes, protocol.profile, protocol.pool_imbalance)
        if protocol.pool_tail == "reversed":
            order = np.argsort(-queues.sizes, kind="stable")
            counts[order] = counts[order[::-1]]
        others = without(others, queues.last(np.maximum(queues.sizes - counts, 0)))
    return others[~np.isin(dataset.row_keys[others], dataset.row_keys[queries])]
