"""Average precision over all orders of tied items, from the ties' sizes.

A tie has `n` items, `r` of them relevant, and follows `ahead` closer items with `hits` relevant ones.
"""

from typing import Any

import numpy as np
from numba import njit

from metahash_bench.metrics.compiling import compiled

_jit: Any = njit  # its annotations lack some of the options
_inner = _jit(_nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
_entry = compiled(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)

_NEGLIGIBLE = 1e-18


def harmonic_numbers(n: int) -> np.ndarray:
    """Rows (H_i, its rounding error) for i = 0..n. With the errors, differences keep their precision."""
    terms = 1 / np.arange(1, n + 1)
    table = np.zeros((n + 1, 2))
    table[1:, 0] = terms.cumsum()
    table[1:, 1] = (terms - np.diff(table[:, 0])).cumsum()
    return table


@_inner
def _precision_sum(harmonic: np.ndarray, ahead: int, hits: int, n: int, r: int) -> float:
    """The mean, over a tie's orders, of the summed precisions at its relevant items."""
    if r == 0:
        return 0.0
    if n == 1:
        return (hits + 1) / (ahead + 1)
    rate = (r - 1) / max(n - 1, 1)
    reciprocals = (harmonic[ahead + n, 0] - harmonic[ahead, 0]) + (
        harmonic[ahead + n, 1] - harmonic[ahead, 1]
    )
    return r * (rate + (hits + 1 - rate * (ahead + 1)) * reciprocals / n)


@_inner
def _cut_tie(
    harmonic: np.ndarray, ahead: int, hits: int, n: int, r: int, room: int, before: float
) -> tuple[float, float]:
    """The means of (precision sum / hits) and of the precision sum, when `room` of a tie's items fit.

    The number j of relevant ones that fit is hypergeometric. Its weights are built outwards from the mode.
    """
    mode = (room + 1) * (r + 1) // (n + 2)
    mass = ratio = total = 0.0
    for step in (1, -1):
        j, weight = mode, 1.0
        while weight > _NEGLIGIBLE:
            if step == 1 or j != mode:
                value = weight * (before + _precision_sum(harmonic, ahead, hits, room, j))
                mass, ratio, total = mass + weight, ratio + value / max(hits + j, 1), total + value
            if step == 1:
                weight *= (r - j) * (room - j) / ((j + 1) * (n - r - room + j + 1))
            else:
                weight *= j * (n - r - room + j) / ((r - j + 1) * (room - j + 1))
            j += step
    return ratio / mass, total / mass


@_entry
def fill_means(
    found: np.ndarray, relevant: np.ndarray, k: int, harmonic: np.ndarray, repeats: np.ndarray,
    scores: np.ndarray, curves: np.ndarray,
) -> None:  # fmt: skip
    """Write each query's (AP, strict AP, precision, recall) at k, unless nothing is relevant to it.

    Precision and recall by radius are added to the two rows of `curves`, `repeats` times, as far as they
    reach.
    """
    for q in range(len(found)):
        everything = 0
        for d in range(found.shape[1]):
            everything += relevant[q, d]
        if not everything:
            continue
        ahead = hits = np.int64(0)
        before = precision = recall = 0.0
        for d in range(found.shape[1]):
            n, r = np.int64(found[q, d]), np.int64(relevant[q, d])
            if ahead + n < k:
                before += _precision_sum(harmonic, ahead, hits, n, r)
            elif ahead < k:
                scores[q, 0], total = _cut_tie(harmonic, ahead, hits, n, r, k - ahead, before)
                retrieved = hits + r * (k - ahead) / n
                scores[q, 1] = total / min(k, everything)
                scores[q, 2], scores[q, 3] = retrieved / k, retrieved / everything
            ahead, hits = ahead + n, hits + r
            if d < curves.shape[1]:
                if n:
                    precision, recall = repeats[q] * hits / ahead, repeats[q] * hits / everything
                curves[0, d] += precision
                curves[1, d] += recall
            elif ahead >= k:
                break


@_entry
def fill_bounds(
    found: np.ndarray, relevant: np.ndarray, k: int, harmonic: np.ndarray, bounds: np.ndarray
) -> None:
    """Write each query's lowest and highest AP at k, with relevant items last or first in every tie.

    A further hit can lower an AP that divides by the hits, so every number of them at the cut is tried.
    """
    for q in range(len(found)):
        ahead = hits = np.int64(0)
        last = first = 0.0
        for d in range(found.shape[1]):
            n, r = np.int64(found[q, d]), np.int64(relevant[q, d])
            if ahead + n >= k:
                worst, best = np.inf, 0.0
                room = int(k - ahead)
                for j in range(max(0, room - int(n - r)), min(int(r), room) + 1):
                    divisor = max(hits + j, 1)
                    worst = min(worst, (last + _precision_sum(harmonic, k - j, hits, j, j)) / divisor)
                    best = max(best, (first + _precision_sum(harmonic, ahead, hits, j, j)) / divisor)
                bounds[q, 0], bounds[q, 1] = worst, best
                break
            last += _precision_sum(harmonic, ahead + n - r, hits, r, r)
            first += _precision_sum(harmonic, ahead, hits, r, r)
            ahead, hits = ahead + n, hits + r
