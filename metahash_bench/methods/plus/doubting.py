"""Finding wrong labels, with a model of the true class and of how labels go wrong, fitted together.

The features speak through the class means and the neighbours' votes, never through the row itself. A label is
wrong at one rate for all classes, and is then any other class or the one twin that its class is taken for.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.methods.plus.graph import NEIGHBOURS, neighbours
from metahash_bench.methods.plus.noise import Noise, calibrated
from metahash_bench.methods.plus.rescue import right_names, swallowed
from metahash_bench.methods.plus.space import Variation, directions

ROUNDS = 6  # up to twice as many while a class is being rescued
NEGLIGIBLE_RATE = 0.002
LOW_RATE = 0.05  # below it, the first means are right already
SURE = 0.8
MIN_CLARITY = 0.65  # weaker features cannot tell a wrong label from a hard row
VALUES_AT_ONCE = 2**19


class Verdict(NamedTuple):
    belief: Tensor  # the probability that a row's label is right
    classes: Tensor  # its likeliest other class
    sureness: Tensor  # the probability of that


def judge(x: Tensor, y: Tensor, classes: int, trusted: Tensor) -> Verdict:
    """`trusted` lists rows whose labels are right."""
    innocent, z = Verdict(torch.ones(len(y)), y, torch.zeros(len(y))), directions(x)
    if _twins_agree(z, y):
        return innocent
    evidence, noise = _Evidence(z, near := neighbours(z), y, _support(y, y[near]), classes), Noise.of(classes)
    step = max(VALUES_AT_ONCE // classes, 256)
    sample = torch.randperm(len(y))[: min(step, 4096)]
    for number in range(2 * ROUNDS):
        evidence.weights[trusted] = 1
        sums = evidence.sums()
        noise = calibrated(noise, evidence.of(sample, sums), y[sample])
        if noise.rate < NEGLIGIBLE_RATE:
            return innocent
        found = []
        for rows in torch.arange(len(y)).split(step):
            posterior = noise.posterior(evidence.of(rows, sums), y[rows])
            found.append(
                (posterior.gather(1, own := y[rows, None])[:, 0], *posterior.scatter_(1, own, -1).max(dim=1))
            )
        belief, sureness, likeliest = map(torch.cat, zip(*found, strict=True))
        belief[trusted], sureness[trusted] = 1, 0
        verdict, noise = Verdict(belief, likeliest, sureness), noise.with_twins(likeliest, y, sureness)
        if noise.rate < LOW_RATE and number:
            break
        evidence.labels = torch.where(sureness > SURE, likeliest, y)
        # The first round knows no twins yet, and believes a label that a larger class has flooded.
        kept = (belief + 1e-4) * (evidence.weights if number == 0 else 1)
        evidence.weights = torch.where(sureness > SURE, sureness, kept)
        taken_for = torch.where(belief < 0.5, likeliest, y)
        renamed = right_names(y, taken_for, classes)[taken_for]
        moved, apart = renamed != taken_for, swallowed(z, y, renamed, classes)
        if number >= ROUNDS - 1 and not (moved | apart).any():
            break
        if moved.any():
            noise = noise.with_twins(renamed, y, (renamed != y).float())
        evidence.labels[moved], evidence.labels[apart] = renamed[moved], y[apart]
        evidence.weights[moved | apart] = 1
        if number == 0:
            evidence.z = F.normalize(
                z @ Variation(z[belief > 0.5], y[belief > 0.5], classes).whitenings(1.0)[0]
            )
    return verdict if noise.clarity >= MIN_CLARITY else innocent


def _twins_agree(z: Tensor, y: Tensor) -> bool:
    """A quick look: whether the closest pairs of rows nearly all share their label."""
    others = torch.randperm(len(z))[:30_000]
    closeness = z[others[:1000]] @ z[others].T
    cosines, nearest = closeness.fill_diagonal_(-2).max(dim=1)
    differ = y[others[:1000]] != y[others[nearest]]
    return bool(differ[cosines >= cosines.median()].float().mean() < 2 * NEGLIGIBLE_RATE)


def _support(y: Tensor, votes: Tensor) -> Tensor:
    """First weights: high where no label is commoner among the neighbours than the row's own.

    Plain means would not do: under uniform noise, most rows with a rare label come from the large classes.
    """
    own, most = (votes == y[:, None]).sum(dim=1), (votes[:, :, None] == votes[:, None]).sum(dim=2).amax(dim=1)
    return (own / most) ** 3 + 0.01 * (1 - most / (NEIGHBOURS + 1)) ** 2


@dataclass
class _Evidence:
    """Each row stands for one of the `labels`, with its weight."""

    z: Tensor
    near: Tensor
    labels: Tensor
    weights: Tensor
    classes: int

    def sums(self) -> tuple[Tensor, Tensor]:
        sums = self.z.new_zeros(self.classes, self.z.shape[1]).index_add_(
            0, self.labels, self.z * self.weights[:, None]
        )
        return sums, torch.bincount(self.labels, self.weights, self.classes)

    def of(self, rows: Tensor, totals: tuple[Tensor, Tensor]) -> Tensor:
        """(3, rows, classes): the cosine to the class's mean, the neighbours' votes and the class's size."""
        (sums, sizes), own, weight = totals, self.labels[rows, None], self.weights[rows, None]
        dots, lengths = self.z[rows] @ sums.T, sums.square().sum(dim=1)
        dot = dots.gather(1, own)
        without_itself = (dot - weight) * (lengths[own] - 2 * weight * dot + weight**2).clamp(
            min=1e-4 * lengths[own] + 1e-12
        ).rsqrt()
        cosines = dots.mul_(lengths.clamp(min=1e-12).rsqrt()).scatter_(1, own, without_itself)
        near = self.near[rows]
        votes = torch.zeros_like(cosines).scatter_add_(1, self.labels[near], self.weights[near]).sqrt_()
        return torch.stack([10 * cosines, votes, sizes.log1p().expand_as(votes)])
