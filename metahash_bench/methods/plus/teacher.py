"""Labelling unlabelled rows with a linear classifier under which neighbours share their class."""

import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.methods.plus.discovery import MIN_ROWS, new_centres
from metahash_bench.methods.plus.graph import ROWS_AT_ONCE, nearest_rows, neighbours
from metahash_bench.methods.plus.space import Variation, directions
from metahash_bench.training.task import class_means

LEAST_SHRINKAGE, SHRINKAGE = 0.2, 10.0
STEPS, PAIRS, LABELLED_ROWS = 300, 1024, 256
PAIRED_NEIGHBOURS = 5
RATE = 0.03
SHARPNESS = 20.0
PULL = 3.0
SLOPE_BIAS = 0.15  # nearest means give rare classes too few rows
SURE = 0.9
SURE_OF_NEW = 0.3  # a new class has no other rows
AGREEMENT = 0.3  # of a row's neighbours


def taught(x: Tensor, y: Tensor, classes: int, discover: bool) -> tuple[Tensor, Tensor]:
    """Which rows after the labelled ones get a label, and their classes. New classes follow the known."""
    z = directions(x)
    shrinkage = LEAST_SHRINKAGE + SHRINKAGE * z.shape[1] / len(y)
    z = F.normalize(z @ Variation(z[: len(y)], y, classes).whitenings(shrinkage)[0])
    near, centres = neighbours(z), F.normalize(class_means(z[: len(y)], y, classes))
    if discover:
        centres = torch.cat([centres, new_centres(z, near, y, classes)])
    weights, bias = _fitted(z, near, y, classes, centres)

    unlabelled = z[len(y) :].split(ROWS_AT_ONCE)
    found = [torch.addmm(bias, rows, weights.T).softmax(dim=1).max(dim=1) for rows in unlabelled]
    sureness, labels = map(torch.cat, zip(*found, strict=True))
    agreement = (torch.cat([y, labels])[near[len(y) :]] == labels[:, None]).float().mean(dim=1)
    kept = (sureness > torch.where(labels < classes, SURE, SURE_OF_NEW)) & (agreement >= AGREEMENT)
    is_class = torch.bincount(labels[kept], minlength=len(centres)) >= MIN_ROWS
    is_class[:classes] = True
    rows = (kept & is_class[labels]).nonzero()[:, 0]
    return rows, (is_class.cumsum(dim=0) - 1)[labels[rows]]


@torch.enable_grad()
def _fitted(z: Tensor, near: Tensor, y: Tensor, classes: int, centres: Tensor) -> tuple[Tensor, Tensor]:
    """Raise the mutual information between neighbours' classes, while the labelled rows keep theirs.

    A pull towards the expected shares keeps rare classes alive. Rows that it alone would move stay unsure,
    and get no label.
    """
    weights, bias = (SHARPNESS * centres).requires_grad_(), z.new_zeros(len(centres), requires_grad=True)
    optimizer = torch.optim.Adam([weights, bias], RATE, fused=True)
    roots = torch.bincount(y).to(z.dtype).sqrt()
    labelled = torch.multinomial(1 / roots[y], STEPS * LABELLED_ROWS, replacement=True).view(STEPS, -1)
    drawn = F.pad(roots.log(), (0, len(centres) - classes), value=float(roots.log().mean()))
    running = expected = _expected_shares(z, y, classes, centres)
    for step in range(STEPS):
        first = torch.randint(len(z), (PAIRS,))
        rows = torch.cat([first, near[first, torch.randint(PAIRED_NEIGHBOURS, (PAIRS,))]])
        known, free = (rows < len(y)).nonzero()[:, 0], (rows >= len(y)).nonzero()[:, 0]
        logits = torch.addmm(bias, z[torch.cat([labelled[step], rows[free]])], weights.T)
        p = z.new_zeros(len(rows), len(centres)).index_put_((known, y[rows[known]]), z.new_ones(()))
        p = p.index_copy(0, free, logits[LABELLED_ROWS:].softmax(dim=1))
        now = p.mean(dim=0)
        running = running.lerp(now.detach(), 0.1).clamp(min=1e-6)
        shares = running + now - now.detach()
        information = ((p[:PAIRS] * p[PAIRS:]) @ (1 / shares) + 0.01).log().mean()
        misses = F.cross_entropy(logits[:LABELLED_ROWS] + drawn - running.log(), y[labelled[step]])
        (misses - information + PULL * shares @ (shares / expected).log()).backward()
        optimizer.param_groups[0]["lr"] = RATE * min(1, 2 - 2 * step / STEPS)
        optimizer.step()
        optimizer.zero_grad()
    return weights.detach(), bias.detach()


def _expected_shares(z: Tensor, y: Tensor, classes: int, centres: Tensor) -> Tensor:
    """Of all rows: a power of the labelled counts, with the exponent that the nearest centres suggest."""
    counts, nearest = torch.bincount(y).to(z.dtype), nearest_rows(z[len(y) :], centres, 1)[:, 0]
    totals = counts + torch.bincount(nearest, minlength=len(centres))[:classes]
    logs = counts.log() - counts.log().mean()
    slope = logs @ totals.log() / (logs @ logs).clamp(min=1e-6)
    return F.pad(F.softshrink(slope, SLOPE_BIAS) * logs, (0, len(centres) - classes)).softmax(dim=0)
