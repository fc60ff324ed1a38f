"""Plain self-training: a method labels the unlabelled rows with its own outputs, and is fitted again."""

from collections.abc import Callable
from typing import Any

import numpy as np

from metahash_bench.data.matrix import take_rows
from metahash_bench.hasher import Hasher
from metahash_bench.metrics.distances import plus_minus, unit_rows

FINAL_SHARE = 0.8  # of the rows that are taken for each class
ROWS_AT_ONCE = 4096


def self_train(
    hasher: Hasher,
    x: Any,
    train: np.ndarray,
    y: np.ndarray,
    unlabelled: np.ndarray,
    rounds: int,
    fit: Callable[[np.ndarray, np.ndarray, int], None],
) -> None:
    """Call fit(rows, labels, round) with the rows of `train` first, and more of the others in each round."""
    classes, y = np.unique(y, return_inverse=True)
    rows, labels = train, y
    for number in range(rounds + 1):
        fit(rows, labels, number)
        if number < rounds:
            means = np.zeros((len(classes), hasher.code_bits), np.float32)
            np.add.at(means, y, plus_minus(hasher.transform(take_rows(x, train))))
            guesses, margins = _guesses(hasher, x, unlabelled, unit_rows(means))
            sure = _surest(guesses, margins, FINAL_SHARE * (number + 1) / rounds)
            rows, labels = np.append(train, unlabelled[sure]), np.append(y, guesses[sure])


def _guesses(hasher: Hasher, x: Any, rows: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The class whose mean code is nearest, and by how much."""
    guesses, margins = [], []
    for some in np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE)):
        given = take_rows(x, some)
        outputs = (
            plus_minus(hasher.transform(given)) if hasher.ranks_by_value else hasher.query_vectors(given)
        )
        cosines = unit_rows(outputs) @ means.T
        guesses.append(cosines.argmax(axis=1))
        margins.append(np.diff(np.partition(cosines, -2, axis=1)[:, -2:])[:, 0])
    return np.concatenate(guesses), np.concatenate(margins)


def _surest(guesses: np.ndarray, margins: np.ndarray, share: float) -> np.ndarray:
    """The same share of each class's rows, so that the head classes do not take every place."""
    order, sizes = np.lexsort((-margins, guesses)), np.bincount(guesses)
    places = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.sort(order[places < share * sizes[guesses[order]]])
