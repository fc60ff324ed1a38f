"""The fit stage: train a hasher and encode the split. This module and its imports enter its identity."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metahash_bench.data.images.fingerprints import row_fingerprints
from metahash_bench.data.matrix import take_rows
from metahash_bench.errors import Unsupported
from metahash_bench.hasher import Hasher
from metahash_bench.metrics.packing import unpack
from metahash_bench.runs.self_training import self_train
from metahash_bench.spec import Role, RunSpec

if TYPE_CHECKING:
    from metahash_bench.data.splits import Split

ROWS_AT_ONCE = 2**15


def fit(
    spec: RunSpec, hasher: Hasher, x: Any, split: "Split", checkpoint: Path
) -> tuple[np.ndarray, np.ndarray, dict[str, float]]:
    """The codes of the queries and the database, and the fit's measures. `x` holds all features or images."""
    if spec.finetune and Role.BACKBONE not in hasher.roles():
        raise Unsupported(f"{hasher.name} cannot train a backbone")
    if hasher.supervised and not split.class_counts.any():
        raise Unsupported(f"{hasher.name} needs labels, and the training rows have none")
    can_self_train = hasher.supervised and len(split.unlabelled) and split.train_labels.ndim == 1
    if spec.self_training and not can_self_train:
        raise Unsupported(
            "self_training needs a supervised method, one label per image and unlabelled rows, "
            "such as protocol.unlabelled=true gives"
        )
    seconds = _train(hasher, x, split, checkpoint, spec.self_training)
    fitted = time.perf_counter()

    # A fingerprint stands for a row that is kept whole: equal rows still tie.
    needed = np.union1d(split.queries, split.database)
    codes = np.zeros((len(x), 64 if hasher.lossless else hasher.code_bits), bool)
    for rows in np.split(needed, range(ROWS_AT_ONCE, len(needed), ROWS_AT_ONCE)):
        given = take_rows(x, rows)
        codes[rows] = _fingerprints(given) if hasher.lossless else hasher.transform(given)
    query_codes = codes[split.queries]
    if hasher.playing(Role.LEARNED_DATABASE):
        codes[split.train] = hasher.training_codes_[: len(split.train)]
    measures = {"fit_seconds": seconds, "encode_seconds": time.perf_counter() - fitted}
    return query_codes, codes[split.database], measures | {"bytes": -(-hasher.code_bits // 8)}


def _fingerprints(x: np.ndarray) -> np.ndarray:
    return unpack(row_fingerprints(x)[:, None].view(np.uint8), 64)


def _train(hasher: Hasher, x: Any, split: "Split", checkpoint: Path, rounds: int) -> float:
    seconds, meta = [], split.meta if split.trusted or not hasher.trusts_meta else None

    def timed(rows: np.ndarray, y: Any, meta: Any, path: Path, **more: Any) -> None:
        given, earlier, start = take_rows(x, rows), _seconds_so_far(path), time.perf_counter()
        hasher.fit_resuming(given, y, meta, path, **more)
        seconds.append(earlier + time.perf_counter() - start)

    def one_round(rows: np.ndarray, y: np.ndarray, number: int) -> None:
        timed(rows, y, meta, checkpoint.with_stem(f"round-{number}"))

    hasher.warm_up()
    if rounds:
        self_train(hasher, x, split.train, split.train_labels, split.unlabelled, rounds, one_round)
    elif len(split.unlabelled) and not hasher.supervised:  # `fit` would join them in a second copy
        timed(np.union1d(split.train, split.unlabelled), None, None, checkpoint)
    else:
        more = {"unlabelled": take_rows(x, split.unlabelled)} if len(split.unlabelled) else {}
        timed(split.train, split.train_labels, meta, checkpoint, **more)
    return sum(seconds)


def _seconds_so_far(checkpoint: Path) -> float:
    """How long earlier attempts trained up to the checkpoint. Each writes a clock file as it starts."""
    clock, seconds = checkpoint.with_suffix(".clock"), 0.0
    with suppress(OSError, ValueError):
        seconds = max(checkpoint.stat().st_mtime - clock.stat().st_mtime, 0) + float(clock.read_bytes())
    clock.parent.mkdir(parents=True, exist_ok=True)
    clock.write_text(repr(seconds))
    return seconds
