"""Class means and the variation that classes share, which is all that a rare class can be given."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.training.task import Task

WHITENING_SHRINKAGE = 30.0
OFF_CLASS_SHRINKAGE = 0.3
DONORS = 8192


@dataclass(frozen=True)
class Geometry:
    means: Tensor  # (classes, d)
    counts: Tensor  # (classes,) rows behind each mean
    donors: Tensor  # (DONORS, d) residuals from the class means, of rows drawn across classes

    @classmethod
    def of(cls, x: Tensor, task: Task, usable: Tensor) -> "Geometry":
        """From the rows of `x` where `usable` is 1. A class donates by the root of its size."""
        share = task.per_class(usable[:, None])
        means, counts = task.per_class(x * usable[:, None]) / share, share[:, 0] * task.counts
        odds = (usable * task.per_row(counts.rsqrt())).double().cpu().cumsum(dim=0)
        evenly = (torch.arange(DONORS) + 0.5) / DONORS
        rows = torch.searchsorted(odds, evenly * odds[-1]).to(x.device)
        return cls(means, counts, x[rows] - F.normalize(task.target(rows), p=1) @ means)

    def whitening(self, shrinkage: float) -> Tensor:
        """The inverse root of the within-class covariance plus `shrinkage` times its mean variance."""
        # In float32, LAPACK can return NaN when many features are constant, as border pixels are.
        variances, axes = torch.linalg.eigh((self.donors.T @ self.donors / DONORS).double())
        variances = variances.clamp(min=0) + shrinkage * variances.mean() + 1e-12
        return (axes * (variances / variances.mean()).rsqrt() @ axes.T).to(self.donors.dtype)

    def metric(self) -> Tensor:
        """A (d, d) map that trusts the covariance as far as the rare classes have rows to back it.

        With ample rows it whitens. With few it does not, and damps what lies outside the span of the means.
        """
        width = self.means.shape[1]
        scarcity = float(width * (1 / self.counts).mean() / len(self.counts))
        whitening = self.whitening(WHITENING_SHRINKAGE * scarcity)
        span = torch.linalg.svd(self.means @ whitening, full_matrices=False)[2]
        kept = 1 / (1 + OFF_CLASS_SHRINKAGE * scarcity)
        return kept * whitening + (1 - kept) * whitening @ span.T @ span

    def expected_means(self) -> Tensor:
        """Means shrunk by their own sampling error (James and Stein): where unseen rows will lie."""
        error = self.donors.square().sum(dim=1).mean() / self.counts
        return (
            self.means * (1 - error / self.means.square().sum(dim=1).clamp(min=1e-12)).clamp(min=0.3)[:, None]
        )
