"""Pushing apart binary centres that lie too close to tell their classes apart."""

import numpy as np
import torch
from torch import Tensor

from metahash_bench.methods.common.centres import guaranteed_distance
from metahash_bench.metrics.compiling import compiled
from metahash_bench.metrics.kernel import popcount
from metahash_bench.metrics.packing import pack_flags, words_of

MIN_SHARE = 0.25
PASSES, MAX_PAIRS = 5, 10**8


def separated(centres: Tensor) -> Tensor:
    """Flip as few bits as it takes, greedily, for any two ±1 centres to differ in a quarter of them.

    With too many classes for that, the aim is what random centres can be brought to.
    """
    classes, bits = centres.shape
    least = max(min(round(MIN_SHARE * bits), guaranteed_distance(classes, bits) + 1), 1)
    moved, order = (
        centres.numpy() > 0,
        torch.randperm(classes).repeat(min(MAX_PAIRS // classes**2, PASSES) or 1).numpy(),
    )
    _push(moved, np.ascontiguousarray(words_of(pack_flags(moved, "centres")).T), order, least)
    return torch.from_numpy(moved) * 2.0 - 1


@compiled()
def _push(centres: np.ndarray, words: np.ndarray, order: np.ndarray, least: int) -> None:
    """Lower the summed squares of the bits by which distances fall short. `words` are the centres, packed."""
    distances, change = np.empty(len(centres), np.int64), np.empty(centres.shape[1], np.int64)
    for own in order:
        for _ in range(centres.shape[1]):
            distances[:] = 0
            for word in words:
                for other in range(len(centres)):
                    distances[other] += popcount(word[other] ^ word[own])
            distances[own], change[:] = least + 1, 0
            for other in range(len(centres)):
                short = least - distances[other]
                if short >= 0:
                    for bit in range(len(change)):
                        is_equal = centres[other, bit] == centres[own, bit]
                        change[bit] += min(1 - 2 * short, 0) if is_equal else 1 + 2 * short
            bit = int(change.argmin())
            if change[bit] >= 0:
                break
            centres[own, bit] = not centres[own, bit]
            words[bit // 64, own] ^= np.uint64(1) << np.uint64((bit % 64) ^ 7)
