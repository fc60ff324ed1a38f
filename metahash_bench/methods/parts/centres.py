"""Well-separated binary targets, one per class."""

import torch
from torch import Tensor

CANDIDATES_PER_CLASS = 20


def hash_centres(classes: int, bits: int) -> Tensor:
    """(classes, bits) of ±1: rows of [H; −H] where a Hadamard matrix exists, then far-apart random ones."""
    centres = torch.empty(0, bits)
    if bits & (bits - 1) == 0:
        hadamard = torch.ones(1, 1)
        while len(hadamard) < bits:
            hadamard = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), hadamard)
        centres = torch.cat([hadamard, -hadamard])[:classes]
    if len(centres) == classes:
        return centres
    ranks = torch.rand(2000 + CANDIDATES_PER_CLASS * classes, bits).argsort(dim=1)
    candidates = torch.where(ranks < bits / 2, 1.0, -1.0)
    centres = centres if len(centres) else candidates[:1]
    closest = (candidates @ centres.T).amax(dim=1)
    chosen = []
    for _ in range(classes - len(centres)):
        chosen.append(int(closest.argmin()))
        closest = torch.maximum(closest, candidates @ candidates[chosen[-1]])
    return torch.cat([centres, candidates[chosen]])
