"""The contract check that every registered method passes. Authors can run it on their own."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from metahash_bench.digest import digest
from metahash_bench.errors import Unsupported
from metahash_bench.hasher import Hasher, create, load
from metahash_bench.metrics.distances import Vectors, plus_minus
from metahash_bench.metrics.retrieval import by_label
from metahash_bench.metrics.scores import CollapseWarning, score_cutoffs
from metahash_bench.metrics.values import Values

CLASS_SIZES = (160, 80, 40, 20)
WIDTH = 48
MIN_MAP = 0.4  # chance is 0.25
LIKE_CLASSES, ROWS_PER_CLASS = 600, 4


def check_method(name: str, **params: Any) -> float:
    """Raise `AssertionError`, naming the broken rule, unless the method meets the contract.

    It is fitted on four long-tailed Gaussian classes. Returns its mAP there. A supervised method is also
    fitted on 600 like classes, of which none may do better or worse for its number.
    """
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(len(CLASS_SIZES), WIDTH))
    y, test_y = np.repeat(np.arange(len(centres)), CLASS_SIZES), np.arange(400) % len(centres)
    x, test_x = (
        (centres[c] + 0.5 * rng.normal(size=(len(c), WIDTH))).astype(np.float32) for c in (y, test_y)
    )
    given = digest(x, y, test_x)
    hasher = create(name, **{"bits": 12} | params)
    settings = hasher.get_params()

    def require(holds: object, rule: str) -> None:
        if not holds:
            raise AssertionError(f"{name} breaks the contract: {rule}")

    try:
        hasher.transform(test_x)
        require(False, "transform before fit must raise NotFittedError")
    except NotFittedError:
        pass
    codes = hasher.fit(x, y).transform(test_x)
    require(
        codes.dtype == bool and codes.shape == (len(test_x), hasher.code_bits), "codes are bool (n, bits)"
    )
    require(digest(x, y, test_x) == given, "inputs must be left untouched")
    require(hasher.get_params() == settings, "fit must not change a hyperparameter")
    require(np.array_equal(clone(hasher).fit(x, y).transform(test_x), codes), "one seed must give one result")
    pieces = [hasher.transform(piece) for piece in np.split(test_x[::-1], [1, 8])]
    require(np.array_equal(np.concatenate(pieces)[::-1], codes), "a row's code must not depend on its batch")
    with tempfile.TemporaryDirectory() as folder:
        hasher.save(path := Path(folder) / "hasher.safetensors")
        try:
            same = np.array_equal(load(path).transform(test_x), codes)
        except AttributeError:
            same = False
    require(same, "a saved hasher must give the same codes; keep what it learns in attributes that end in _")
    score = float(_ap(hasher, test_x, test_y, 100).mean())
    require(score >= MIN_MAP, f"mAP must be at least {MIN_MAP} on separated classes, and is {score:.2f}")
    if hasher.supervised:
        thirds, error = _by_number(create(name, **params), rng)
        found = ", ".join(f"{third:.2f}" for third in thirds)
        rule = f"like classes must do alike whatever their numbers, but the thirds of them score {found}"
        require(np.ptp(thirds) <= max(6 * error, 0.02), rule)
    return score


def _by_number(hasher: Hasher, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The mAP of the first, middle and last third of the classes, and its standard error."""
    y = np.tile(np.arange(LIKE_CLASSES), ROWS_PER_CLASS)
    centres = rng.normal(size=(LIKE_CLASSES, WIDTH))
    x, test_x = (centres[y] + 0.3 * rng.normal(size=(2, len(y), WIDTH))).astype(np.float32)
    try:
        ap = _ap(hasher.fit(x, y), test_x, y, LIKE_CLASSES).reshape(3, -1)
    except Unsupported:
        return np.zeros(3), 0
    return ap.mean(axis=1), float(np.sqrt(ap.var(axis=1).mean() / ap.shape[1]))


def _ap(hasher: Hasher, x: np.ndarray, y: np.ndarray, queries: int) -> np.ndarray:
    """Of the first rows, against the others."""
    codes = hasher.transform(x)
    asked = hasher.query_vectors(x[:queries]) if hasher.ranks_by_value else plus_minus(codes[:queries])
    task = by_label(codes[:queries], y[:queries], codes[queries:], y[queries:])
    ranker = Values(task, Vectors(asked, lambda rows: hasher.item_vectors(codes[queries + rows])))
    with warnings.catch_warnings(action="ignore", category=CollapseWarning):
        return score_cutoffs(ranker, {None: ()}, 1)[None].ap
