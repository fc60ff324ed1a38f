"""The network: the shared two layers behind a fixed linear map, and spare bits beside them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.methods.common.rotation import fit_rotation, random_rotation
from metahash_bench.methods.plus.space import SAMPLED_ROWS, Variation, evenly
from metahash_bench.training.networks import Dropout

DETECTORS_PER_CLASS = 5
VOTE = 0.75
LINEAR = 2.0
WHITENING_SHRINKAGE = 30.0
OFF_CLASS_SHRINKAGE = 1.0
SPARE_SHRINKAGE = 0.3
SPARE_SPREAD = 3.0  # like the learned outputs', for asymmetric ranking


class Head(nn.Module):
    """No gradient trains `metric` or the spare bits. Each output comes either from `last` or from `spare`."""

    metric: Tensor
    spare: Tensor

    def __init__(self, width: int, inner: int, hidden: int, bits: int, dropout: float, spread: float) -> None:
        super().__init__()
        self.first, self.drop, self.last = nn.Linear(inner, hidden), Dropout(dropout), nn.Linear(hidden, bits)
        self.first.weight.data /= spread**0.5
        self.spread, self.length = spread, spread * inner**0.5
        self.register_buffer("metric", torch.eye(width, inner))
        self.register_buffer("spare", torch.zeros(width + 1, bits))  # the last row is a bias

    def code(self, z: Tensor) -> Tensor:
        return self.last(self.drop(self.first(self.length * F.normalize(z)).relu()))

    def forward(self, features: Tensor) -> Tensor:
        return self.code(features @ self.metric) + torch.addmm(self.spare[-1], features, self.spare[:-1])

    def start_from(self, means: Tensor, centres: Tensor) -> None:
        """Make hidden units detect the class means, at staggered thresholds, and write their centres."""
        if not (units := min(len(self.first.weight) // len(means), DETECTORS_PER_CLASS) * len(means)):
            self._start_linear(self.length * F.normalize(means), centres)
            return
        owner = torch.arange(units, device=means.device) % len(means)
        detectors = 2 * F.normalize(means) / means.norm(dim=1).mean().clamp(min=1e-6)
        self.first.weight[:units] += detectors[owner] / self.spread
        self.first.bias[:units] = -torch.rand(units)
        votes = VOTE * centres.T[:, owner] * len(means) / units
        self.last.weight[: len(votes), :units] = 0.3 * self.last.weight[: len(votes), :units] + votes

    def _start_linear(self, inputs: Tensor, centres: Tensor) -> None:
        """With fewer units than classes, a pair of them gives each bit its regression on the means."""
        bits, gram = min(centres.shape[1], len(self.first.weight) // 2), inputs.T @ inputs
        gram.diagonal().add_(0.1 * gram.diagonal().mean() + 1e-12)
        planes, signs = torch.linalg.solve(gram, inputs.T @ centres[:, :bits]).T, torch.eye(bits).to(inputs)
        self.first.weight[: 2 * bits], self.first.bias[: 2 * bits] = LINEAR * torch.cat([planes, -planes]), 0
        self.last.weight *= 0.1
        self.last.weight[:bits, : 2 * bits] = LINEAR * torch.cat([signs, -signs], dim=1)

    def keep_spare(self, weights: Tensor, bias: Tensor) -> None:
        """As the last bits."""
        first = self.spare.shape[1] - len(bias)
        self.spare[:, first:], self.last.weight[first:], self.last.bias[first:] = (
            torch.cat([weights, bias[None]]),
            0,
            0,
        )


def metric_of(variation: Variation) -> tuple[Tensor, Tensor, Tensor]:
    """The head's map, and the whitenings under which to place centres and spare bits.

    The map trusts the covariance as far as the rare classes have rows to back it. With ample rows it whitens.
    With few it does not, and damps what lies outside the span of the means.
    """
    classes, width = variation.means.shape
    scarcity = float(width * (1 / variation.counts).mean() / classes)
    whitening, *others = variation.whitenings(WHITENING_SHRINKAGE * scarcity, 1.0, SPARE_SHRINKAGE)
    if classes < width:
        span, kept = (
            torch.linalg.qr((variation.means @ whitening).T)[0],
            1 / (1 + OFF_CLASS_SHRINKAGE * scarcity),
        )
        whitening = kept * whitening + (1 - kept) * whitening @ span @ span.T
    return whitening, others[0], others[1]


def spare_bits(
    x: Tensor, whitening: Tensor, row_weights: Tensor, count: int, seed: int
) -> tuple[Tensor, Tensor]:
    """The weights and bias of ITQ on whitened rows. Bits beyond their width are random planes."""
    rows, rng = x[evenly(row_weights, SAMPLED_ROWS)] @ whitening, np.random.default_rng(seed)
    centred = rows - rows.mean(dim=0)
    axes = torch.linalg.eigh((centred.T @ centred).double())[1][:, -count:].to(x.dtype)
    rotations = [fit_rotation((centred @ axes).float().cpu().numpy(), 15, rng)]
    rotations += [random_rotation(axes.shape[1], rng) for _ in range((count - 1) // axes.shape[1])]
    planes = axes @ torch.from_numpy(np.hstack(rotations)[:, :count]).to(x)
    planes *= SPARE_SPREAD / (centred @ planes).std().clamp(min=1e-12)
    return whitening @ planes, -rows.mean(dim=0) @ planes
