"""Sort keys: int32 that rise as a float32 value falls, with the item's relevance in place of the last bit.

Sorting them needs no argsort, which is several times slower, and leaves the relevant items of a tie at its
end.
"""

import numpy as np

from metahash_bench.metrics.compiling import compiled

LAST = np.int32(2**31 - 2)  # beyond every finite value


@compiled()
def to_keys(values: np.ndarray, classes: np.ndarray, own: int) -> None:
    """In place, on the bits of the values. Items of the class `own` are relevant."""
    for i in range(len(values)):
        size = np.int32(values[i] & 0x7FFFFFFE)
        values[i] = np.int32(size if values[i] < 0 else -size) | np.int32(classes[i] == np.int32(own))


def to_values(keys: np.ndarray) -> np.ndarray:
    return np.copysign(np.abs(keys & ~1).view(np.float32), -keys.astype(np.float32))


@compiled()
def mark_shared(keys: np.ndarray, labels: np.ndarray, own: np.ndarray) -> None:
    """Items with one of the labels `own` become relevant. `labels` is (words, items)."""
    for word in range(len(own)):
        mine = own[word]
        if mine:
            for i in range(len(keys)):
                keys[i] |= np.int32((labels[word, i] & mine) != 0)


@compiled()
def to_ties(keys: np.ndarray, hits: np.ndarray, ties: np.ndarray) -> int:
    """Write the (items, relevant ones) of sorted keys into the rows of `ties`, and count those used.

    Irrelevant items that follow one another are joined, as their order changes no score. `hits` is scratch.
    """
    total = 0
    for i in range(len(keys)):
        hits[total] = i
        total += keys[i] & 1
    count = done = hit = 0
    while hit < total:
        first = last = hits[hit]
        key = keys[first]
        while first > done and keys[first - 1] == key - 1:
            first -= 1
        start = hit
        while hit < total and keys[hits[hit]] == key:
            hit += 1
        last += hit - start
        ties[0, count], ties[1, count] = first - done, 0
        count += first > done
        ties[0, count], ties[1, count] = last - first, hit - start
        count, done = count + 1, last
    ties[0, count], ties[1, count] = len(keys) - done, 0
    return count + 1


@compiled()
def share_in_top(keys: np.ndarray, wanted: np.ndarray) -> float:
    """The mean share of the `wanted` keys among equally many first ones of the sorted `keys`."""
    inside = 0.0
    for key in wanted:
        ahead, end = np.searchsorted(keys, key & ~1), np.searchsorted(keys, key | 1, side="right")
        inside += min(max((len(wanted) - ahead) / (end - ahead), 0), 1)
    return inside / len(wanted)
