"""Bring new and changed files into an index, in steps that each survive an interruption."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from metahash_bench.data.images.collection import FileImages
from metahash_bench.errors import InputError
from metahash_bench.metrics.packing import pack
from metahash_bench.progress import progress
from metahash_bench.search.encoder import Encoder
from metahash_bench.search.files import cached
from metahash_bench.search.snapshot import Snapshot, as_stored

IMAGES_PER_BLOCK = 128
SECONDS_PER_COMMIT = 30
_WAITING_BYTES = 2**27

# Positions among the images, their packed codes and their features
Block = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Added:
    """Counts of files, and a message for each one that could not be read."""

    new: int
    refreshed: int
    unchanged: int
    skipped: list[str]


def add_pending(
    snapshot: Snapshot, encoder: Encoder, paths: Sequence[str], images: FileImages, folders: Sequence[Path]
) -> dict[int, str]:
    """Commit the images, and return the reason for each position that could not be read."""
    skipped: dict[int, str] = {}
    keys = images.row_keys()
    waiting: list[Block] = []

    def commit() -> None:
        rows, codes, features = map(np.concatenate, zip(*waiting, strict=True))
        waiting.clear()
        snapshot.append([paths[row] for row in rows], keys[rows], codes, features)

    deadline = time.monotonic() + SECONDS_PER_COMMIT
    with progress("Indexing", len(images), "image") as bar:
        try:
            for rows, features in _features(encoder, images, folders, skipped):
                waiting.append((rows, pack(encoder.codes(features)), as_stored(features)))
                bar.update(len(rows))
                if time.monotonic() >= deadline or len(waiting) * waiting[-1][2].nbytes > _WAITING_BYTES:
                    commit()
                    deadline = time.monotonic() + SECONDS_PER_COMMIT
        finally:
            if waiting:
                commit()
    return skipped


def _features(
    encoder: Encoder, images: FileImages, folders: Sequence[Path], skipped: dict[int, str]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Positions and their features: first all that the feature cache holds, then the rest."""
    keys, left = images.row_keys(), np.arange(len(images))
    if encoder.extractor:
        for known, features in cached(folders, encoder.extractor):
            order = np.argsort(known)
            nearest = order[np.searchsorted(known, keys, sorter=order) % len(known)]
            found = known[nearest[left]] == keys[left]
            yield from ((rows, features[nearest[rows]]) for rows in _blocks(left[found]))
            left = left[~found]
            if not len(left):
                return
    for rows in _blocks(left):
        try:
            features = encoder.features(images.take(rows))
        except InputError:
            rows = _readable(images, rows, skipped)
            if not len(rows):
                continue
            features = encoder.features(images.take(rows))
        yield rows, features


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + IMAGES_PER_BLOCK] for start in range(0, len(rows), IMAGES_PER_BLOCK))


def _readable(images: FileImages, rows: np.ndarray, skipped: dict[int, str]) -> np.ndarray:
    for row in rows.tolist():
        try:
            images.read(row, 8)
        except InputError as error:
            skipped[row] = str(error)
    return rows[[row not in skipped for row in rows.tolist()]]
