"""Queries over 1,000,000 codes, beside bare faiss in the fastest of its set-ups."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import faiss
import numpy as np

import metahash_bench as mb
from benchmarks.timing import Row, race
from metahash_bench.metrics.packing import pack
from metahash_bench.search.snapshot import Snapshot

CODES = 1_000_000
# (bits, k, queries per call)
CASES = [(64, 10, 1), (48, 10, 1), (64, 100, 16), (64, 10_000, 1)]


def _index(folder: Path, packed: np.ndarray, bits: int) -> mb.ImageIndex:
    """A real stored index, filled with codes directly because no image is needed to search by code."""
    hasher = mb.create("lsh", bits=bits).fit(np.eye(3))
    paths = [f"/photos/{row:07}.jpg" for row in range(len(packed))]
    keys, features = np.zeros(len(packed), np.uint64), np.zeros((len(packed), 1), np.float16)
    Snapshot.create(folder, hasher, None).append(paths, keys, packed, features)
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
