"""The fit stage: train a hasher and encode the split. This module and its imports enter its identity."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import Hasher
from metahash_bench.spec import Role, RunSpec

if TYPE_CHECKING:
    from metahash_bench.data.splits import Split


def fit(
    spec: RunSpec, hasher: Hasher, x: Any, split: "Split", checkpoint: Path
) -> tuple[np.ndarray, np.ndarray, dict[str, float]]:
    """The codes of the queries and of the database, and the times. `x` holds all features or images."""
    if spec.finetune and Role.BACKBONE not in hasher.roles():
        raise Unsupported(f"{hasher.name} cannot train a backbone")
    training_rows = _take(x, split.train)
    hasher.warm_up()
    earlier = _seconds_so_far(checkpoint)
    start = time.perf_counter()
    hasher.fit_resuming(training_rows, split.train_labels, split.meta, checkpoint)
    fitted = time.perf_counter()

    needed = np.union1d(split.queries, split.database)
    codes = np.zeros((len(x), hasher.bits), bool)
    codes[needed] = hasher.transform(_take(x, needed))
    query_codes = codes[split.queries]
    if hasher.playing(Role.LEARNED_DATABASE):
        codes[split.train] = hasher.training_codes_
    times = {"fit_seconds": earlier + fitted - start, "encode_seconds": time.perf_counter() - fitted}
    return query_codes, codes[split.database], times


def _seconds_so_far(checkpoint: Path) -> float:
    """How long earlier attempts trained up to the checkpoint. Each writes a clock file as it starts."""
    clock, seconds = checkpoint.with_suffix(".clock"), 0.0
    with suppress(OSError, ValueError):
        seconds = max(checkpoint.stat().st_mtime - clock.stat().st_mtime, 0) + float(clock.read_bytes())
    clock.parent.mkdir(parents=True, exist_ok=True)
    clock.write_text(repr(seconds))
    return seconds


def _take(x: Any, rows: np.ndarray) -> Any:
    if len(rows) == len(x):
        return x
    return x[rows] if isinstance(x, np.ndarray) else x.take(rows)
