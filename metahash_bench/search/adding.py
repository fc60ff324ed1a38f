"""Bring new and changed items into an index, in steps that each survive an interruption."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass

import numpy as np

from metahash_bench.data.images.collection import Images
from metahash_bench.data.matrix import take_rows
from metahash_bench.errors import InputError
from metahash_bench.progress import progress
from metahash_bench.search.encoder import Encoder
from metahash_bench.search.items import Items
from metahash_bench.search.snapshot import Snapshot, as_stored

IMAGES_PER_BLOCK, VECTORS_PER_BLOCK = 128, 8192
SECONDS_PER_COMMIT = 30
_WAITING_BYTES = 2**27

# Fingerprints, and the features that go with them
Known = Iterable[tuple[np.ndarray, np.ndarray]]
# Positions among the items, their packed codes and their features
Block = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Added:
    """Counts of items, and a message for each one that could not be read."""

    new: int
    refreshed: int
    unchanged: int
    skipped: list[str]

    def __add__(self, other: Added) -> Added:
        return Added(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


def add_items(snapshot: Snapshot, encoder: Callable[[], Encoder], items: Items, known: Known) -> Added:
    """Those that the index lacks, or holds with another content, path or id."""
    catalogue = snapshot.catalogue
    places, is_same = catalogue.rows_of(items.paths, items.ids), np.zeros(len(items), bool)
    paths, ids, held = catalogue.paths.all(), catalogue.ids.all(), np.flatnonzero(places >= 0)
    is_same[held] = [
        items.paths[row] == paths[place] and items.ids[row] in ("", ids[place])
        for row, place in zip(held.tolist(), places[held].tolist(), strict=True)
    ]
    is_same[held] &= (catalogue.fingerprints[places[held]] == items.keys[held]) & (items.keys[held] != 0)
    if isinstance(items.data, np.ndarray):  # only this can mend a vector
        is_same[held] &= snapshot.are_sound(places[held])
    pending = np.flatnonzero(~is_same)
    # Extracting very few is quicker than looking for a cache.
    known = known if 100 * len(pending) >= len(items) else []
    skipped = add_pending(snapshot, encoder(), items.take(pending), known) if len(pending) else {}
    done = places[np.delete(pending, list(skipped))]
    return Added(int((done < 0).sum()), int((done >= 0).sum()), int(is_same.sum()), list(skipped.values()))


def add_pending(snapshot: Snapshot, encoder: Encoder, items: Items, known: Known) -> dict[int, str]:
    """Commit the items, and return the reason for each position that could not be read."""
    skipped: dict[int, str] = {}
    waiting: list[Block] = []

    def commit() -> None:
        rows, codes, features = map(np.concatenate, zip(*waiting, strict=True))
        waiting.clear()
        done = items.take(rows)
        snapshot.append(done.paths, done.ids, done.keys, codes, features)

    deadline = time.monotonic() + SECONDS_PER_COMMIT
    with progress("Indexing", len(items), "item") as bar:
        try:
            for rows, features in _features(encoder, items, known, skipped):
                waiting.append((rows, encoder.packed(features), as_stored(features)))
                bar.update(len(rows))
                if time.monotonic() >= deadline or len(waiting) * waiting[-1][2].nbytes > _WAITING_BYTES:
                    commit()
                    deadline = time.monotonic() + SECONDS_PER_COMMIT
        finally:
            if waiting:
                commit()
    return skipped


def _features(
    encoder: Encoder, items: Items, cached: Known, skipped: dict[int, str]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Positions and their features: first all that the feature cache holds, then the rest."""
    keys, left = items.keys, np.arange(len(items))
    if isinstance(items.data, np.ndarray):
        yield from (
            (rows, take_rows(items.data, items.rows[rows])) for rows in _blocks(left, VECTORS_PER_BLOCK)
        )
        return
    for known, features in cached:
        order = np.argsort(known)
        nearest = order[np.searchsorted(known, keys, sorter=order) % len(known)]
        found = known[nearest[left]] == keys[left]
        yield from ((rows, features[nearest[rows]]) for rows in _blocks(left[found], IMAGES_PER_BLOCK))
        if not len(left := left[~found]):
            return
    images = items.data.take(items.rows)
    for rows in _blocks(left, IMAGES_PER_BLOCK):
        try:
            features = encoder.features(images.take(rows))
        except InputError:
            rows = _readable(images, rows, skipped)
            if not len(rows):
                continue
            features = encoder.features(images.take(rows))
        yield rows, features


def _blocks(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _readable(images: Images, rows: np.ndarray, skipped: dict[int, str]) -> np.ndarray:
    for row in rows.tolist():
        try:
            images.read(row, 8)
        except InputError as error:
            skipped[row] = str(error)
    return rows[[row not in skipped for row in rows.tolist()]]
