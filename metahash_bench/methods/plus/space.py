"""Linear maps under which rows of one class lie close together."""

import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.training.task import class_means

SAMPLED_ROWS = 4096
MAX_WIDTH = 512


def evenly(weights: Tensor, count: int) -> Tensor:
    """`count` rows, each about as often as its weight asks for."""
    odds = weights.double().cpu().cumsum(dim=0)
    return torch.searchsorted(odds, (torch.arange(count) + 0.5) / count * odds[-1]).to(weights.device)


def leading_axes(x: Tensor, count: int) -> Tensor:
    """(d, count) orthonormal columns that hold most of the variance of a sample of the rows."""
    sample = x[torch.randperm(len(x))[:SAMPLED_ROWS]]
    start = torch.randn(len(sample), count, device=x.device, dtype=x.dtype)
    return torch.linalg.qr(sample.T @ (sample @ torch.linalg.qr(sample.T @ start)[0]))[0]


def directions(x: Tensor) -> Tensor:
    """Centred rows of length 1. Wide ones lose their faintest axes."""
    x = F.normalize(x - x.mean(dim=0))
    return x if x.shape[1] <= MAX_WIDTH else F.normalize(x @ leading_axes(x, MAX_WIDTH))


class Variation:
    """How rows differ from the means of their classes. A class counts by the root of its size."""

    def __init__(self, x: Tensor, y: Tensor, classes: int) -> None:
        self.means, self.counts = class_means(x, y, classes), torch.bincount(y, minlength=classes).to(x.dtype)
        rows = evenly(self.counts[y].rsqrt(), 2 * SAMPLED_ROWS)
        self.residuals = x[rows] - self.means[y[rows]]

    def whitenings(self, *shrinkages: float) -> list[Tensor]:
        """The inverse root of their covariance plus each shrinkage times its mean variance."""
        # In float32, LAPACK can return NaN when many features are constant, as border pixels are.
        variances, axes = torch.linalg.eigh(
            (self.residuals.T @ self.residuals / len(self.residuals)).double()
        )
        variances, axes = variances.clamp(min=0), axes.to(self.means.dtype)
        shrunk = (variances + shrinkage * variances.mean() + 1e-12 for shrinkage in shrinkages)
        return [axes * (own / own.mean()).rsqrt().to(axes.dtype) @ axes.T for own in shrunk]

    def expected_means(self) -> Tensor:
        """Means shrunk by their own sampling error (James and Stein): where further rows will lie."""
        error = self.residuals.square().sum(dim=1).mean() / self.counts
        kept = 1 - error / self.means.square().sum(dim=1).clamp(min=1e-12)
        return self.means * kept.clamp(min=0.3)[:, None]
