"""The training set as tensors, and the batches drawn from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from metahash_bench.hasher import TrainingSet

META_PER_CLASS = 10


@dataclass(frozen=True)
class Batch:
    """Some training rows. `meta` marks a batch of the meta set, on which a loss must update no state."""

    x: Tensor
    y: Tensor  # class numbers (n,), or multi-hot rows (n, C)
    classes: int
    rows: Tensor  # positions in the training set
    log_prior: Tensor  # log of each class's share in the stream that this batch comes from
    progress: float  # from 0 to 1 over the training
    meta: bool = False

    @cached_property
    def target(self) -> Tensor:
        """The labels as floats of 0 and 1, (n, C)."""
        return _target(self.y, self.classes)


def _target(y: Tensor, classes: int) -> Tensor:
    if y.ndim == 2:
        return y.float()
    return torch.zeros(len(y), classes, device=y.device).scatter_(1, y[:, None], 1.0)


class Task:
    """Labels, class sizes and inputs of one fit, on the training device."""

    def __init__(
        self, data: TrainingSet, inputs: Callable[[Tensor, bool], Tensor], device: torch.device, seed: int
    ) -> None:
        self.inputs = inputs  # (rows, augment) -> what the network takes
        self.device = device
        self.width = 0  # of the features that the head takes; known once the network is built
        self.multilabel = data.multilabel
        self.n, self.classes = len(data.y), len(data.counts)
        self.y = torch.tensor(data.y, device=device)
        self.counts = torch.tensor(data.counts, dtype=torch.float32, device=device)
        self.log_prior = (self.counts / self.counts.sum()).log()
        self.meta_rows = data.meta if data.meta is not None else _draw_meta_set(data, seed)

    def target(self, rows: Tensor) -> Tensor:
        return _target(self.y[rows], self.classes)

    def per_row(self, class_values: Tensor) -> Tensor:
        """A value for each training row: its class's, or the mean over its labels."""
        if not self.multilabel:
            return class_values[self.y]
        return (self.y.float() @ class_values) / self.y.sum(dim=1).clamp(min=1)

    def per_class(self, values: Tensor) -> Tensor:
        """The mean of `values` (n, d) over each class."""
        if self.multilabel:
            sums = self.y.float().T @ values
        else:
            sums = values.new_zeros(self.classes, values.shape[1]).index_put_((self.y,), values, True)
        return sums / self.counts[:, None]

    def batch(
        self, rows: Tensor, progress: float = 1.0, *, meta: bool = False, augment: bool = False
    ) -> Batch:
        log_prior = torch.zeros_like(self.log_prior) if meta else self.log_prior
        return Batch(self.inputs(rows, augment), self.y[rows], self.classes, rows, log_prior, progress, meta)


def _draw_meta_set(data: TrainingSet, seed: int) -> np.ndarray:
    """Equally many rows of each class; a class that is too small repeats its rows."""
    rng = np.random.default_rng(seed)
    members = (data.y[:, c] if data.multilabel else data.y == c for c in range(len(data.counts)))
    return np.concatenate([np.resize(rng.permutation(np.flatnonzero(m)), META_PER_CLASS) for m in members])


class RowStream:
    """An endless sequence of rows, reshuffled each epoch. Any stretch can be had again after a restart.

    With `shares`, an epoch holds each row in proportion to its share instead of once.
    """

    def __init__(self, rows: np.ndarray, seed: tuple[int, int], shares: np.ndarray | None = None) -> None:
        self.rows, self.seed = rows, seed
        self.shares = None if shares is None else shares / shares.sum()

    def take(self, start: int, count: int) -> np.ndarray:
        n = len(self.rows)
        epochs = [self._epoch(epoch) for epoch in range(start // n, (start + count - 1) // n + 1)]
        return np.concatenate(epochs)[start % n :][:count]

    def _epoch(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([*self.seed, epoch])
        if self.shares is None:
            return rng.permutation(self.rows)
        return rng.choice(self.rows, len(self.rows), p=self.shares)
