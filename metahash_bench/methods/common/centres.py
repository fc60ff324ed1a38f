"""Well-separated binary targets, one per class."""

import torch
from torch import Tensor
from torch.nn import functional as F

CANDIDATES_PER_CLASS = 20
SEMANTIC_STEPS = 200
CLASSES_PER_STEP = 1024
MAX_OVERLAP = 0.3  # two semantic centres should differ in at least 35% of their bits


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


def semantic_centres(means: Tensor, bits: int) -> Tensor:
    """(classes, bits) of ±1 whose inner products follow the cosines of the class means, up to a ceiling.

    An image that is taken for a similar class then still lands near its own.
    """
    directions = F.normalize(means - means.mean(dim=0))
    left, spread, _ = torch.linalg.svd(directions, full_matrices=False)
    rotation = torch.linalg.qr(torch.randn(bits, bits))[0][: len(spread)].to(means.device)
    relaxed = (left * spread)[:, :bits] @ rotation
    relaxed = (0.3 * relaxed / relaxed.std().clamp(min=1e-6)).requires_grad_()
    optimizer = torch.optim.Adam([relaxed], 0.05)
    for step in range(SEMANTIC_STEPS):
        done = step / SEMANTIC_STEPS
        some = torch.randperm(len(means))[:CLASSES_PER_STEP].to(means.device)
        with torch.enable_grad():
            codes = torch.tanh((1 + 4 * done) * relaxed[some])
            overlap = codes @ codes.T / bits
            misfit = (overlap - directions[some] @ directions[some].T).square()
            misfit = misfit + 4 * (overlap - MAX_OVERLAP).relu().square()
            (misfit.fill_diagonal_(0).mean() + 0.02 * done * (1 - codes.square()).mean()).backward()
        optimizer.step()
        optimizer.zero_grad()
    return torch.where(relaxed > 0, 1.0, -1.0)
