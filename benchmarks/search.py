"""Queries over 1,000,000 codes, beside bare faiss in its fastest set-up, and beside its exact search."""

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import faiss
import numpy as np

import metahash_bench as mb
from benchmarks.itq import clustered
from benchmarks.timing import Row, race
from metahash_bench.metrics.distances import unit_rows
from metahash_bench.metrics.packing import pack
from metahash_bench.search.snapshot import Snapshot

CODES = 1_000_000
QUERIES, WIDTH, CLASSES = 1000, 384, 200
# (bits, k, queries per call)
CASES = [(64, 10, 1), (48, 10, 1), (64, 100, 16), (64, 10_000, 1)]


def _index(folder: Path, packed: np.ndarray, bits: int) -> mb.ImageIndex:
    """A real stored index, filled with codes directly because no image is needed to search by code."""
    hasher = mb.create("lsh", bits=bits).fit(np.eye(3))
    paths = [f"/photos/{row:07}.jpg" for row in range(len(packed))]
    keys, features = np.zeros(len(packed), np.uint64), np.zeros((len(packed), 1), np.float16)
    Snapshot.create(folder, hasher, None).append(paths, [""] * len(paths), keys, packed, features)
    return mb.ImageIndex(folder)


def _peers(packed: np.ndarray, queries: np.ndarray, k: int) -> dict[str, Callable[[], tuple]]:
    """Both selection modes, on codes padded to the 8 bytes that faiss is fastest with."""
    packed, queries = (np.pad(codes, ((0, 0), (0, 8 - codes.shape[1]))) for codes in (packed, queries))
    peers = {}
    for name, use_heap in (("faiss, heap", True), ("faiss, counting", False)):
        flat = faiss.IndexBinaryFlat(64)
        flat.add(packed)
        flat.use_heap = use_heap
        peers[name] = partial(flat.search, queries, k)
    return peers


def _batch_of_vectors(folder: Path) -> Row:
    """The default index, trained on 20,000 rows of three quarters of the classes, beside exact search."""
    x, labels = clustered(CODES + QUERIES, WIDTH, CLASSES)
    x -= x.mean(axis=0)
    known = np.flatnonzero(labels[:CODES] < 0.75 * CLASSES)[:20_000]
    index = mb.ImageIndex.create(folder, train=mb.Dataset.of(x[known], labels[known]))
    index.add_vectors(x[:CODES], np.arange(CODES))
    (flat := faiss.IndexFlatIP(WIDTH)).add(unit_rows(x[:CODES]))
    ours, peer = partial(index.search_many, x[CODES:]), partial(flat.search, unit_rows(x[CODES:]), 10)
    found = np.array([[int(match.id) for match in own] for own in ours()]), peer()[1]
    mine, exact = ((labels[rows] == labels[CODES:, None]).mean() for rows in found)
    if mine < 0.95 * exact:
        raise AssertionError(f"precision@10 is {mine:.3f}, against {exact:.3f} for exact search")
    work = f"{QUERIES:,} vector queries over {CODES:,} x {WIDTH}, re-ranked"
    return race(
        work, ours, {"faiss IndexFlatIP": peer}, must=5, note=f"precision@10 {mine:.3f} against {exact:.3f}"
    )


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        stored = {bits: rng.integers(0, 256, (CODES, bits // 8), np.uint8) for bits in (48, 64)}
        indexes = {bits: _index(Path(scratch, str(bits)), packed, bits) for bits, packed in stored.items()}
        for bits, k, count in CASES:
            queries = rng.random((count, bits)) < 0.5
            ours = partial(indexes[bits].search_codes, queries, k)
            peers = _peers(stored[bits], pack(queries), k)
            for peer in peers.values():
                np.testing.assert_equal(ours(), peer())
            work = f"search {CODES:,} codes of {bits} bits, k={k:,}, {count} per call"
            yield race(work, ours, peers, must=1 / 1.1, rounds=400 // count)
        with patch.dict(os.environ, METAHASH_HOME=scratch):
            yield _batch_of_vectors(Path(scratch, "vectors"))
