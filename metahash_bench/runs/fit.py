"""The fit stage: train a hasher and encode the split. This module and its imports enter its identity."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metahash_bench.data.matrix import take_rows
from metahash_bench.errors import Unsupported
from metahash_bench.hasher import Hasher
from metahash_bench.spec import Role, RunSpec

if TYPE_CHECKING:
    from metahash_bench.data.splits import Split

ROWS_AT_ONCE = 2**15


def fit(
    spec: RunSpec, hasher: Hasher, x: Any, split: "Split", checkpoint: Path
) -> tuple[np.ndarray, np.ndarray, dict[str, float]]:
    """The codes of the queries and of the database, and the times. `x` holds all features or images."""
    if spec.finetune and Role.BACKBONE not in hasher.roles():
        raise Unsupported(f"{hasher.name} cannot train a backbone")
    if hasher.supervised and not split.class_counts.any():
        raise Unsupported(f"{hasher.name} needs labels, and the training rows have none")
    earlier = _seconds_so_far(checkpoint)
    seconds = _train(hasher, x, split, checkpoint)
    fitted = time.perf_counter()

    needed = np.union1d(split.queries, split.database)
    codes = np.zeros((len(x), hasher.bits), bool)
    for rows in np.split(needed, range(ROWS_AT_ONCE, len(needed), ROWS_AT_ONCE)):
        codes[rows] = hasher.transform(take_rows(x, rows))
    query_codes = codes[split.queries]
    if hasher.playing(Role.LEARNED_DATABASE):
        codes[split.train] = hasher.training_codes_
    times = {"fit_seconds": earlier + seconds, "encode_seconds": time.perf_counter() - fitted}
    return query_codes, codes[split.database], times


def _train(hasher: Hasher, x: Any, split: "Split", checkpoint: Path) -> float:
    y: Any
    meta: Any
    rows, y, meta, more = split.train, split.train_labels, split.meta, {}
    if len(split.unlabelled) and hasher.supervised:
        more = {"unlabelled": take_rows(x, split.unlabelled)}
    elif len(split.unlabelled):  # `fit` would join them in a second copy
        rows = np.union1d(rows, split.unlabelled)
        y, meta = None, None
    training_rows = take_rows(x, rows)
    hasher.warm_up()
    start = time.perf_counter()
    hasher.fit_resuming(training_rows, y, meta, checkpoint, **more)
    return time.perf_counter() - start


def _seconds_so_far(checkpoint: Path) -> float:
    """How long earlier attempts trained up to the checkpoint. Each writes a clock file as it starts."""
    clock, seconds = checkpoint.with_suffix(".clock"), 0.0
    with suppress(OSError, ValueError):
        seconds = max(checkpoint.stat().st_mtime - clock.stat().st_mtime, 0) + float(clock.read_bytes())
    clock.parent.mkdir(parents=True, exist_ok=True)
    clock.write_text(repr(seconds))
    return seconds
