"""Each row's nearest rows by cosine, searched for in the cells of a k-means."""

import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.training.task import class_means

NEIGHBOURS = 10
ROWS_PER_CELL = 256
CELLS_PER_ROW = 4  # a row can be found from this many cells
ROWS_AT_ONCE = 2048


def neighbours(z: Tensor) -> Tensor:
    """(n, NEIGHBOURS) rows, for rows of length 1. Where there are too few others, a row stands for itself."""
    count = max(min(len(z) // ROWS_PER_CELL, int(4 * len(z) ** 0.5)), 1)
    sample = z[torch.randperm(len(z))[: 32 * count]]
    centres = sample[:count]
    for _ in range(3):
        centres = F.normalize(class_means(sample, nearest_rows(sample, centres, 1)[:, 0], count))
    cells = nearest_rows(z, centres, CELLS_PER_ROW)
    found = torch.arange(len(z))[:, None].repeat(1, NEIGHBOURS)
    for own, members in zip(_members(cells[:, :1], count), _members(cells, count), strict=True):
        if len(own):
            near = members[nearest_rows(z[own], z[members], NEIGHBOURS + 1)[:, 1:]]
            found[own, : near.shape[1]] = near
    return found


def nearest_rows(rows: Tensor, others: Tensor, count: int) -> Tensor:
    return torch.cat(
        [(some @ others.T).topk(min(count, len(others))).indices for some in rows.split(ROWS_AT_ONCE)]
    )


def _members(cells: Tensor, count: int) -> tuple[Tensor, ...]:
    flat = cells.flatten()
    return (flat.argsort(stable=True) // cells.shape[1]).split(torch.bincount(flat, minlength=count).tolist())
