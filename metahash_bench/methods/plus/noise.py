"""How far to believe the features, and how labels go wrong."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

STEPS = 12


@dataclass(frozen=True)
class Noise:
    trust: Tensor  # the weight of each kind of evidence in the logits of the true class
    rate: float
    clarity: float  # the mean probability that the features give the surest quarter of the rows
    twins: Tensor  # for each class, the commonest wrong label of its rows
    twin_shares: Tensor  # the share of its wrong labels beyond chance that this one has

    @classmethod
    def of(cls, classes: int) -> Self:
        return cls(torch.tensor([1.0, 0.5, 0.5]), 0.02, 0.0, torch.arange(classes), torch.zeros(classes))

    def prior(self, evidence: Tensor) -> Tensor:
        return torch.tensordot(self.trust, evidence, 1).log_softmax(dim=1).clamp_(min=-40).exp_()

    def likelihood(self, y: Tensor) -> Tensor:
        """Of each row's label under each true class."""
        wrong = (1 - self.twin_shares) / (len(self.twins) - 1) + self.twin_shares * (self.twins == y[:, None])
        return (self.rate * wrong).scatter_(1, y[:, None], 1 - self.rate)

    def posterior(self, evidence: Tensor, y: Tensor) -> Tensor:
        joint = self.prior(evidence).mul_(self.likelihood(y))
        return joint.div_(joint.sum(dim=1, keepdim=True))

    def with_twins(self, true: Tensor, y: Tensor, weights: Tensor) -> Self:
        """From each row's likeliest other class, and the probability of that."""
        classes = len(self.twins)
        pairs, inverse = (true * classes + y).unique(return_inverse=True)
        counts, owners = torch.bincount(inverse, weights).float(), pairs // classes
        most = torch.zeros(classes).scatter_reduce_(0, owners, counts, "amax")
        twins = torch.arange(classes).scatter_reduce_(
            0, owners, (pairs % classes) * (counts == most[owners]), "amax", include_self=False
        )
        chance = (total := torch.bincount(owners, counts, classes).float()) / max(classes - 1, 1)
        # A small class has too few rows to tell, and takes after the others.
        usual = (most - chance - 2 * (chance + 0.25).sqrt()).relu().sum() / total.sum().clamp(min=1e-6)
        shares = (most - chance - 2 * (1 - usual) * (chance + 0.25).sqrt()).relu() / (total + 0.5)
        return replace(self, twins=twins, twin_shares=shares.clamp(max=0.95))


def calibrated(noise: Noise, evidence: Tensor, y: Tensor) -> Noise:
    """Newton steps on the likelihood for `trust`, in turn with an estimate of the rate.

    The rate is what the surest rows' labels miss by beyond luck and what the features lead one to expect. So
    classes that merely overlap do not count as noise.
    """
    for _ in range(STEPS):
        prior = noise.prior(evidence)
        posterior = prior * noise.likelihood(y)
        posterior /= posterior.sum(dim=1, keepdim=True)
        centred = (evidence - (prior * evidence).sum(dim=2, keepdim=True)).flatten(1)
        curvature = (centred * prior.flatten()) @ centred.T + torch.eye(len(centred))
        step = torch.linalg.solve(curvature, centred @ (posterior - prior).flatten())
        sureness, guesses = prior.max(dim=1)
        sure = sureness >= sureness.quantile(0.75)
        expected, hits = sureness[sure].mean(), (guesses == y)[sure].float().mean()
        luck = 3 * (expected * (1 - expected) / sure.sum()).sqrt()
        rate = float((1 - (hits + luck) / expected).clamp(1e-4, 0.7))
        noise = replace(
            noise,
            trust=(noise.trust + step.clamp(-0.5, 0.5)).clamp(min=0),
            rate=rate,
            clarity=float(expected),
        )
    return noise
