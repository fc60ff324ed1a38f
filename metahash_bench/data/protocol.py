"""Which rows a protocol sets aside as test queries, and which it leaves for training and the database."""

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.labels import has_label
from metahash_bench.data.queues import Queues, Stream, evenly, without
from metahash_bench.errors import InputError
from metahash_bench.spec import Protocol


def truth_of(dataset: Dataset, protocol: Protocol) -> str:
    return protocol.truth if dataset.class_names or protocol.truth != "label" else "euclidean"


def given_queries(dataset: Dataset, protocol: Protocol) -> np.ndarray | None:
    """The test part, unless its labels are needed and were withheld, as in a contest."""
    if dataset.test is None or protocol.queries != "test":
        return None
    is_withheld = len(dataset.test) and not has_label(dataset.labels[dataset.test]).any()
    return None if is_withheld and truth_of(dataset, protocol) == "label" else dataset.test


def set_aside(dataset: Dataset, protocol: Protocol, seed: int) -> tuple[np.ndarray, ...]:
    """The queries, the rows that training may draw on, and the database.

    Under `validation`, the last two leave out every row that is a test query under any seed.
    """
    everything = np.arange(len(dataset.labels))
    if (queries := given_queries(dataset, protocol)) is None:
        candidates = everything[has_label(dataset.labels)] if dataset.class_names else everything
        if protocol.queries != "test":
            queries, reserve = (
                candidates[rows] for rows in _drawn(dataset.labels[candidates], protocol, seed)
            )
            rest = without(everything, reserve if protocol.validation else queries)
            return queries, rest, rest
        queries = _held_out(dataset, candidates, protocol)
    given = (everything if rows is None else np.unique(rows) for rows in (dataset.train, dataset.database))
    return np.unique(queries), *(without(rows, queries) for rows in given)


def _held_out(dataset: Dataset, rows: np.ndarray, protocol: Protocol) -> np.ndarray:
    """Like a given test split, this one ignores the seed. Trusted rows are the last to be taken."""
    untrusted = None if dataset.trusted is None else without(rows, dataset.trusted)
    queues = Queues(dataset.labels, rows, Stream.QUERIES.rng(0), untrusted)
    share = np.rint(queues.sizes * min(protocol.test_share, protocol.max_held_out / len(rows)))
    return queues.first(np.minimum(np.maximum(share.astype(np.int64), 1), queues.sizes - 1))


def _drawn(labels: np.ndarray, protocol: Protocol, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A seed's queries, and the half of the rows from which every seed draws them."""
    count, fixed, rng = protocol.query_count, Stream.RESERVE.rng(0), Stream.QUERIES.rng(seed)
    if count > len(labels) - 2:
        raise InputError(f"{len(labels)} rows are too few for {count} queries; lower protocol.query_count")
    if protocol.queries == "random":
        reserve = fixed.permutation(len(labels))[: max(len(labels) // 2, count)]
        return np.sort(rng.choice(reserve, count, replace=False)), reserve
    queues = Queues(labels, np.arange(len(labels)), fixed)
    counts = evenly(count, queues.sizes - 1)
    sizes = np.maximum(queues.sizes // 2, counts)
    parts = zip(queues.split(sizes), counts, strict=True)
    return np.sort(np.concatenate([rng.permutation(rows)[:n] for rows, n in parts])), queues.first(sizes)
