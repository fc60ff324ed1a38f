"""Pulling each row to the binary centre of its class, and finding where the classes' outputs lie."""

import numpy as np
import torch
from torch import Tensor

from metahash_bench.methods.common.centres import hash_centres
from metahash_bench.training.networks import Model, Parts, feature_table
from metahash_bench.training.sampling import equal_sample
from metahash_bench.training.task import Batch, Task

SAMPLED_ROWS = 2000
MIN_PER_CLASS = 4


def centre_parts(classes: int, bits: int) -> dict[str, Tensor]:
    return {"centres": hash_centres(classes, bits), "tie": torch.randint(2, (bits,)) - 0.5}


def own_centres(batch: Batch, parts: Parts) -> Tensor:
    """Boolean (n, bits). With several labels, the majority of their centres."""
    return (parts.centres[batch.y] if batch.y.ndim == 1 else batch.target @ parts.centres) + parts.tie > 0


def class_outputs(model: Model, task: Task) -> Tensor:
    """The network's outputs for equally many rows of each class, (classes, rows, bits)."""
    count = max(min(SAMPLED_ROWS, task.n) // task.classes, MIN_PER_CLASS)
    sample = equal_sample(task.y.cpu().numpy(), count, np.random.default_rng(int(torch.randint(2**31, ()))))
    rows, inverse = torch.from_numpy(sample).to(task.device).unique(return_inverse=True)
    return model.network.head(feature_table(model.network, task, rows))[inverse]
