"""The contract check that every registered method passes. Authors can run it on their own."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from metahash_bench.digest import digest
from metahash_bench.hasher import create, load
from metahash_bench.metrics.scores import evaluate

CLASS_SIZES = (160, 80, 40, 20)
WIDTH = 48
MIN_MAP = 0.4  # chance is 0.25


def check_method(name: str, **params: Any) -> float:
    """Raise `AssertionError`, naming the broken rule, unless the method meets the contract.

    It is fitted on four long-tailed Gaussian classes. Returns its mAP there.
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
    require(codes.dtype == bool and codes.shape == (len(test_x), hasher.bits), "codes are bool (n, bits)")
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
    score = evaluate(codes[:100], test_y[:100], codes[100:], test_y[100:]).map
    require(score >= MIN_MAP, f"mAP must be at least {MIN_MAP} on separated classes, and is {score:.2f}")
    return score
