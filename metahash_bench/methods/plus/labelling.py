"""The training set that `metahash_plus` learns from: wrong labels out, and sure guesses in."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from metahash_bench.data.matrix import take_rows
from metahash_bench.hasher import TrainingSet
from metahash_bench.methods.common.rows import sample_rows
from metahash_bench.methods.plus.doubting import judge
from metahash_bench.methods.plus.teacher import taught
from metahash_bench.training.networks import as_tensor

RELABEL_FROM = 0.95
MAX_UNLABELLED = 100_000


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """In float32 and with random numbers of its own, whatever the caller has set."""
    dtype = torch.get_default_dtype()
    try:
        torch.set_default_dtype(torch.float32)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_default_dtype(dtype)


def cleaned(data: TrainingSet, features: np.ndarray) -> tuple[TrainingSet, np.ndarray]:
    """With the doubted rows, worst first. Each takes its likeliest class if that is sure, or else leaves."""
    trusted = torch.from_numpy(np.empty(0, np.int64) if data.meta is None else data.meta)
    belief, classes, sureness = (
        part.numpy() for part in judge(as_tensor(features), torch.tensor(data.y), len(data.counts), trusted)
    )
    order, is_doubted = np.lexsort((belief, data.y)), belief < 0.5
    is_doubted[order[data.counts.cumsum() - 1]] = False  # no class is left empty
    if not is_doubted.any():
        return data, np.empty(0, np.int64)
    kept, doubted = np.flatnonzero(~is_doubted | (sureness > RELABEL_FROM)), np.flatnonzero(is_doubted)
    meta = None if data.meta is None else np.searchsorted(kept, data.meta)
    data = replace(data, x=take_rows(data.x, kept), y=np.where(is_doubted, classes, data.y)[kept], meta=meta)
    return data, doubted[np.argsort(belief[doubted], kind="stable")]


def extended(data: TrainingSet, discover: bool, seed: int) -> TrainingSet:
    """By the unlabelled rows that get a label."""
    assert data.unlabelled is not None
    more = sample_rows(data.unlabelled, MAX_UNLABELLED, np.random.default_rng(seed))
    x = torch.from_numpy(np.concatenate([data.x, more]))
    rows, labels = taught(x, torch.tensor(data.y), len(data.counts), discover)
    return replace(
        data, x=np.concatenate([data.x, more[rows.numpy()]]), y=np.append(data.y, labels), unlabelled=None
    )
