"""Logistic regression in which every class counts equally. Labels may be shared among classes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import solve_triangular

from metahash_bench.errors import Unsupported

ITERATIONS = 100
TOLERANCE = 1e-4  # of the loss, in nats
MAX_WIDTH = 8192
SAMPLED_ROWS = 4096
CURVATURE = 0.05  # p(1 − p) of a typical row
VALUES_PER_BLOCK = 2**20


class Logistic(NamedTuple):
    weights: Tensor  # (d, classes)
    bias: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        """Log probabilities."""
        return torch.addmm(self.bias, x, self.weights).log_softmax(dim=1)


def fit_logistic(x: Tensor, y: Tensor, classes: int, ridge: float, iterations: int = ITERATIONS) -> Logistic:
    """Lower the sum of the classes' mean cross-entropies plus ridge/2 · ‖W‖², for rows of total variance 1.

    `y` holds class numbers, or rows of non-negative weights for the classes.
    """
    if x.shape[1] > MAX_WIDTH:
        raise Unsupported(f"logistic regression takes up to {MAX_WIDTH:,} features, not {x.shape[1]:,}")
    sizes = (y.sum(dim=0) if y.ndim == 2 else torch.bincount(y, minlength=classes)).to(x.dtype)
    shares, centre = torch.where(sizes > 0, 1 / (classes * sizes), 0), x.mean(dim=0)
    sample = x[:: len(x) // SAMPLED_ROWS + 1] - centre
    variance = float(sample.square().sum() / len(sample)) or 1.0
    # L-BFGS moves the weights of whitened features, where it needs a few dozen steps instead of a thousand.
    covariance = sample.T @ sample / len(sample)
    covariance.diagonal().add_(variance * (ridge / CURVATURE + 1e-6))
    root, penalty = torch.linalg.cholesky(covariance), ridge * variance / classes
    moved = x.new_zeros(x.shape[1] + 1, classes)

    def model() -> Logistic:
        weights = solve_triangular(root.T, moved[:-1], upper=True)
        return Logistic(weights, moved[-1] - centre @ weights)

    def loss() -> Tensor:
        total, (by_weight, by_bias) = _cross_entropy(current := model(), x, y, shares)
        by_weight += penalty * current.weights - centre[:, None] * by_bias
        moved.grad = torch.cat([solve_triangular(root, by_weight, upper=False), by_bias[None]])
        return total + penalty / 2 * current.weights.square().sum()

    settings = {"history_size": 10, "tolerance_change": TOLERANCE, "line_search_fn": "strong_wolfe"}
    torch.optim.LBFGS([moved], max_iter=iterations, **settings).step(loss)  # type: ignore[arg-type]
    return model()


def _cross_entropy(model: Logistic, x: Tensor, y: Tensor, shares: Tensor) -> tuple[Tensor, Logistic]:
    """With its gradient. A row counts by its class's share."""
    total, gradient = x.new_zeros(()), Logistic(*map(torch.zeros_like, model))
    step = max(VALUES_PER_BLOCK // len(shares), 256)
    for rows, labels in zip(x.split(step), y.split(step), strict=True):
        logs = model(rows).clamp_(min=-60)  # subnormal probabilities would slow the product down
        if y.ndim == 2:
            total -= torch.linalg.vecdot(wanted := labels * shares, logs).sum()
            errors = logs.exp_().mul_(wanted.sum(dim=1, keepdim=True)).sub_(wanted)
        else:
            total -= ((own := shares[labels, None]) * logs.gather(1, labels[:, None])).sum()
            errors = logs.exp_().mul_(own).scatter_add_(1, labels[:, None], -own)
        gradient.weights.addmm_(rows.T, errors)
        gradient.bias.add_(errors.sum(dim=0))
    return total, gradient
