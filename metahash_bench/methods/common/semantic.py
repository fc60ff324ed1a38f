"""Binary centres that put similar classes near each other, but not too near to tell them apart."""

import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.methods.common.separation import separated

STEPS = 200
CLASSES_PER_STEP = 256
MAX_OVERLAP = 0.3  # two centres should differ in at least 35% of their bits


def semantic_centres(means: Tensor, bits: int) -> Tensor:
    """(classes, bits) of ±1 whose inner products follow the cosines of the class means, up to a ceiling.

    An image that is taken for a similar class then still lands near its own.
    """
    directions = F.normalize(means - means.mean(dim=0)).cpu()
    left, spread, _ = torch.svd_lowrank(directions, min(*directions.shape, bits + 8), niter=4)
    rotation = torch.linalg.qr(torch.randn(bits, bits))[0][: len(spread)]
    relaxed = (left * spread)[:, :bits] @ rotation
    relaxed = (0.3 * relaxed / relaxed.std().clamp(min=1e-6)).requires_grad_()
    optimizer = torch.optim.Adam([relaxed], 0.05, fused=True)
    for step in range(STEPS):
        done, some = step / STEPS, torch.randperm(len(means))[:CLASSES_PER_STEP]
        with torch.enable_grad():
            codes = torch.tanh((1 + 4 * done) * relaxed[some])
            overlap = codes @ codes.T / bits
            misfit = (overlap - directions[some] @ directions[some].T).square()
            misfit = misfit + 4 * (overlap - MAX_OVERLAP).relu().square()
            (misfit.fill_diagonal_(0).mean() + 0.02 * done * (1 - codes.square()).mean()).backward()
        optimizer.step()
        optimizer.zero_grad()
    return separated(torch.where(relaxed > 0, 1.0, -1.0)).to(means.device)
