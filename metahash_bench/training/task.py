"""What a loss knows about the training set, and the batches that it gets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from metahash_bench.errors import Unsupported

_NO_TABLE = (
    "with these settings the method needs the whole training set, not only its batches; "
    "give the module and the Trainer an mb.HashingData"
)


class Feed(Protocol):
    def __call__(self, rows: Tensor, augment: bool) -> Tensor:
        """What the network takes for these training rows, on their device."""


@dataclass(frozen=True)
class Batch:
    """Some training rows. `meta` marks a batch of the meta set, on which a loss must update no state."""

    x: Tensor
    y: Tensor  # class numbers (n,), or multi-hot rows (n, C)
    classes: int
    positions: Tensor | None
    log_prior: Tensor  # log of each class's share in the stream that this batch comes from
    progress: float  # from 0 to 1 over the training
    meta: bool = False

    @property
    def rows(self) -> Tensor:
        """Positions in the training set. A batch from a user's own loader has none."""
        if self.positions is None:
            raise Unsupported(_NO_TABLE)
        return self.positions

    @cached_property
    def target(self) -> Tensor:
        """The labels as floats of 0 and 1, (n, C)."""
        return _target(self.y, self.classes)


def _target(y: Tensor, classes: int) -> Tensor:
    if y.ndim == 2:
        return y.to(torch.get_default_dtype())
    return torch.zeros(len(y), classes, device=y.device).scatter_(1, y[:, None], 1.0)


def per_label(class_values: Tensor, y: Tensor) -> Tensor:
    """A value for each row: its class's, or the mean over its labels."""
    if y.ndim == 1:
        return class_values[y]
    return (y.to(class_values.dtype) @ class_values) / y.sum(dim=1).clamp(min=1)


def class_means(values: Tensor, y: Tensor, classes: int) -> Tensor:
    """(classes, d), from `values` (n, d) and labels of either form. An empty class gets zeros."""
    if y.ndim == 2:
        sums, counts = y.to(values.dtype).T @ values, y.sum(dim=0)
    else:
        sums = values.new_zeros(classes, values.shape[1]).index_put_((y,), values, True)
        counts = torch.bincount(y, minlength=classes)
    return sums / counts.clamp(min=1e-12)[:, None]


@dataclass
class Table:
    """The whole training set."""

    feed: Feed
    y: Tensor
    meta_rows: np.ndarray


class Task:
    """The class sizes of one fit and, unless its batches come from a user's loader, its table."""

    def __init__(self, counts: ArrayLike, table: Table | None = None) -> None:
        self.counts = torch.as_tensor(np.array(counts), dtype=torch.float32)
        self.log_prior = (self.counts / self.counts.sum()).log()
        self.classes, self.has_table, self._table = len(self.counts), table is not None, table
        self.width = 0  # of the features that the head takes; known once the network is built

    def move(self, device: torch.device) -> None:
        self.counts, self.log_prior = self.counts.to(device), self.log_prior.to(device)
        if self._table:
            self._table.y = self._table.y.to(device)

    @property
    def table(self) -> Table:
        if self._table is None:
            raise Unsupported(_NO_TABLE)
        return self._table

    @property
    def device(self) -> torch.device:
        return self.counts.device

    @property
    def y(self) -> Tensor:
        return self.table.y

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def multilabel(self) -> bool:
        return self.y.ndim == 2

    def target(self, rows: Tensor) -> Tensor:
        return _target(self.y[rows], self.classes)

    def per_row(self, class_values: Tensor) -> Tensor:
        return per_label(class_values, self.y)

    def per_class(self, values: Tensor) -> Tensor:
        """The mean of `values` (n, d) over each class."""
        return class_means(values, self.y, self.classes)

    def batch(
        self, rows: Tensor, progress: float = 1.0, *, meta: bool = False, augment: bool = False
    ) -> Batch:
        return self.batch_of(self.table.feed(rows, augment), self.y[rows], progress, meta, rows)

    def batch_of(
        self, x: Tensor, y: Tensor, progress: float, meta: bool, rows: Tensor | None = None
    ) -> Batch:
        log_prior = torch.zeros_like(self.log_prior) if meta else self.log_prior
        return Batch(x, y, self.classes, rows, log_prior, progress, meta)
