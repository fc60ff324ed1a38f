"""A retrieval task, checked and put into the one form that the scorer reads."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.data.labels import encode_labels
from metahash_bench.errors import InputError
from metahash_bench.metrics.copies import Copies
from metahash_bench.metrics.packing import as_array, pack, pack_flags, words_of

MAX_ITEMS = 2**31 - 1


@dataclass(frozen=True)
class Items:
    """Queries or database items. Labels that a task does not use are left at 0 classes or 0 words."""

    codes: np.ndarray  # uint64 (n, words)
    classes: np.ndarray  # int64 (n,); a query and an item of equal class are relevant to each other
    labels: np.ndarray  # uint64 (n, words), multi-hot; so are those that share a bit

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: np.ndarray) -> "Items":
        return Items(self.codes[rows], self.classes[rows], self.labels[rows])


@dataclass(frozen=True)
class Retrieval:
    queries: Items
    database: Items
    bits: int
    neighbours: np.ndarray | None = None
    copies: Copies | None = None

    def take(self, queries: np.ndarray) -> "Retrieval":
        neighbours = None if self.neighbours is None else self.neighbours[queries]
        copies = self.copies and Copies(
            self.copies.order, self.copies.start[queries], self.copies.count[queries]
        )
        return Retrieval(self.queries.take(queries), self.database, self.bits, neighbours, copies)

    def class_sizes(self) -> np.ndarray:
        """Database items per class, for the classes that occur. Neighbours count as one class."""
        if self.neighbours is not None:
            return np.array(self.neighbours.shape[1:])
        sizes = np.bincount(self.database.classes)
        if self.database.labels.size:
            patterns = [np.bincount(byte, minlength=256) for byte in self.database.labels.view(np.uint8).T]
            sizes = patterns @ np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
        return sizes[sizes > 0]

    def relevant(self, query: int, rows: np.ndarray) -> np.ndarray:
        """Whether each of these database rows is a true match."""
        if self.neighbours is not None:
            return np.isin(rows, self.neighbours[query])
        shared = (self.database.labels[rows] & self.queries.labels[query]).any(axis=1)
        return shared | (self.database.classes[rows] == self.queries.classes[query])


def by_label(
    query_codes: ArrayLike, query_labels: ArrayLike, db_codes: ArrayLike, db_labels: ArrayLike
) -> Retrieval:
    task = _unlabelled(query_codes, db_codes)
    count = len(task.queries)
    for side, items, given in (("query", task.queries, query_labels), ("database", task.database, db_labels)):
        if (shape := as_array(given, f"{side} labels").shape)[:1] != (len(items),):
            raise InputError(f"there are {len(items)} {side} codes, but the labels have shape {shape}")
    labels = encode_labels(query_labels, db_labels, what="query and database labels")[0]
    name, values = (
        ("classes", labels) if labels.ndim == 1 else ("labels", words_of(pack_flags(labels, "labels")))
    )
    queries, database = (
        replace(task.queries, **{name: values[:count]}),
        replace(task.database, **{name: values[count:]}),
    )
    return Retrieval(queries, database, task.bits)


def by_neighbour(query_codes: ArrayLike, db_codes: ArrayLike, neighbours: ArrayLike) -> Retrieval:
    return with_neighbours(_unlabelled(query_codes, db_codes), neighbours)


def with_neighbours(task: Retrieval, neighbours: ArrayLike) -> Retrieval:
    """The same items, with these true matches in place of any labels."""
    rows, size = as_array(neighbours, "neighbours"), len(task.database)
    if rows.ndim != 2 or len(rows) != len(task.queries) or not rows.size or rows.dtype.kind not in "iu":
        raise InputError(
            f"neighbours must be integers of shape ({len(task.queries)}, m), not {rows.dtype} {rows.shape}"
        )
    if rows.min() < 0 or rows.max() >= size or not np.diff(np.sort(rows, axis=1), axis=1).all():
        raise InputError(f"each query's neighbours must be different database rows from 0 to {size - 1}")
    queries, database = _blank(task.queries.codes, -1), _blank(task.database.codes, 0)
    return replace(task, queries=queries, database=database, neighbours=rows)


def _unlabelled(query_codes: ArrayLike, db_codes: ArrayLike) -> Retrieval:
    asked, stored = as_array(query_codes, "query codes"), as_array(db_codes, "database codes")
    queries, database = _items(asked, "query codes", -1), _items(stored, "database codes", 0)
    if asked.shape[1] != stored.shape[1]:
        raise InputError(
            f"query codes have {asked.shape[1]} bits and database codes {stored.shape[1]}; "
            "both need a row per item and a column per bit"
        )
    return Retrieval(queries, database, asked.shape[1])


def _items(codes: np.ndarray, name: str, class_number: int) -> Items:
    if codes.ndim and not 1 <= len(codes) <= MAX_ITEMS:
        raise InputError(f"{name} must have 1 to {MAX_ITEMS:,} rows, not {len(codes):,}")
    return _blank(words_of(pack(codes, name)), class_number)


def _blank(words: np.ndarray, class_number: int) -> Items:
    return Items(words, np.full(len(words), class_number), np.empty((len(words), 0), np.uint64))
