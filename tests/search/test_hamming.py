import sys

import numpy as np
import pytest

from metahash_bench.search.hamming import HammingIndex, hamming_index


@pytest.mark.parametrize("bits", [1, 12, 32, 48, 100, 160, 513, 1024])
@pytest.mark.parametrize("k", [1, 10, 1500, 10**12])
def test_equals_a_stable_sort_of_all_distances(bits, k):
    codes = np.random.default_rng(bits).random((2035, bits)) < 0.5
    queries, database = codes[:35], codes[35:]
    distances, rows = HammingIndex(np.packbits(database, axis=1)).search(np.packbits(queries, axis=1), k)
    expected = np.array([(query != database).sum(axis=1) for query in queries])
    np.testing.assert_array_equal(rows, np.argsort(expected, axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(distances, np.sort(expected, axis=1)[:, :k])


@pytest.mark.parametrize("k", [50, 3000])
def test_ties_keep_row_order_in_a_large_index(k):
    database = np.random.default_rng(0).integers(0, 256, (200_000, 1), np.uint8)
    rows = HammingIndex(database).search(database[:1], k)[1][0]
    distances = np.bitwise_count(database ^ database[0]).ravel()
    np.testing.assert_array_equal(rows, np.argsort(distances, kind="stable")[:k])


def test_no_codes_and_no_queries():
    none, some = np.empty((0, 3), np.uint8), np.zeros((2, 3), np.uint8)
    assert HammingIndex(none).search(some, 5)[1].shape == (2, 0)
    assert HammingIndex(some).search(none, 5)[1].shape == (0, 2)


def test_on_macos_an_index_gives_the_same_without_faiss(monkeypatch):
    packed = np.random.default_rng(0).integers(0, 256, (500, 3), np.uint8)
    expected = {k: HammingIndex(packed).search(packed[:5], k) for k in (1, 40, 999)}
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "faiss", None)
    for k, found in expected.items():
        np.testing.assert_equal(hamming_index(packed).search(packed[:5], k), found)
