"""Noticing a rare class that is losing its rows to another, after a larger class has flooded its label.

Both signs are read from groups: the rows that carry one label and are taken for one class, their host.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from metahash_bench.training.task import class_means

MIN_TO_RENAME, MIN_APART = 20, 3  # rows in a group
BEYOND_CHANCE = 1.5
MIN_DISTANCE = 0.015  # as a share of the host's variance; a large group beats chance by the slightest bias


class Groups(NamedTuple):
    of_row: Tensor
    host: Tensor
    label: Tensor
    size: Tensor
    kept: Tensor  # for each class, the rows that carry its label and are taken for it

    @classmethod
    def of(cls, y: Tensor, taken_for: Tensor, classes: int) -> Self:
        pairs, of_row, size = (taken_for * classes + y).unique(return_inverse=True, return_counts=True)
        kept = torch.bincount(y[taken_for == y], minlength=classes)
        return cls(of_row, pairs // classes, pairs % classes, size, kept)


def right_names(y: Tensor, taken_for: Tensor, classes: int) -> Tensor:
    """For each class its own number, or a label that is commoner among its rows and has few rows left."""
    _, host, label, size, kept = Groups.of(y, taken_for, classes)
    wins = (size > kept[host]) & (size > 3 * kept[label]) & (size >= MIN_TO_RENAME)
    return torch.arange(classes).scatter_reduce_(0, host[wins], label[wins], "amax", include_self=False)


def swallowed(z: Tensor, y: Tensor, taken_for: Tensor, classes: int) -> Tensor:
    """Marks the groups that lie apart from their host and are a fair part of their label. `z` has length 1.

    Rows that got a wrong label by chance would lie among the rest of their class.
    """
    of_row, host, label, size, kept = Groups.of(y, taken_for, classes)
    fair = (host != label) & (size >= MIN_APART) & (5 * size > kept[label])
    means = class_means(z, taken_for, classes)
    distance = (class_means(z, of_row, len(size)) - means[host]).square().sum(dim=1)
    by_chance = 1 / size - 1 / torch.bincount(taken_for)[host]
    variance = 1 - means.square().sum(dim=1)
    return (fair & (distance > variance[host] * (BEYOND_CHANCE * by_chance + MIN_DISTANCE)))[of_row]
