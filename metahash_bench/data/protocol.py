"""Which rows a protocol sets aside as test queries, and which it leaves for training and the database."""

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.queues import Queues, Stream, evenly, without
from metahash_bench.errors import InputError
from metahash_bench.spec import Protocol


def set_aside(dataset: Dataset, protocol: Protocol, seed: int) -> tuple[np.ndarray, ...]:
    """The queries, the rows that training may draw on, and the database.

    Under `validation`, the last two leave out every row that is a test query under any seed.
    """
    everything = np.arange(len(dataset.labels))
    if protocol.queries != "test":
        queries, reserve = _drawn(dataset.labels, protocol, seed)
        rest = without(everything, reserve if protocol.validation else queries)
        return queries, rest, rest
    if dataset.test is not None:
        queries = dataset.test
    else:
        # Like a given test split, this one ignores the seed.
        queues = Queues(dataset.labels, everything, Stream.QUERIES.rng(0))
        share = np.rint(queues.sizes * protocol.test_share).astype(np.int64)
        queries = queues.first(np.minimum(np.maximum(share, 1), queues.sizes - 1))
    given = (everything if rows is None else np.unique(rows) for rows in (dataset.train, dataset.database))
    return np.unique(queries), *(without(rows, queries) for rows in given)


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
