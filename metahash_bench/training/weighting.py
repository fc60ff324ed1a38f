"""Weighting rules: how much each row of a batch counts. Any rule combines with any deep method."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from metahash_bench.training.task import Task, per_label

EFFECTIVE_NUMBER_BETA = 0.999
FOCAL_GAMMA = 2.0
WEIGHT_NET_UNITS = 100
CLASS_GROUPS = 3


class Rule(nn.Module):
    """Equal weights. `shares`, if set, makes the sampler draw some rows more often than others."""

    shares: np.ndarray | None = None
    weighs = False  # whether it needs a loss for each row

    def __init__(self, task: Task) -> None:
        super().__init__()

    def forward(self, losses: Tensor, y: Tensor) -> Tensor:
        return torch.ones_like(losses)

    def class_exposure(self, task: Task) -> Tensor:
        """How much of the training each class gets under this rule, which logit adjustment corrects for."""
        return task.counts


class InverseFrequency(Rule):
    weighs = True
    weights: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("weights", self.class_weights(task.counts))

    def class_weights(self, counts: Tensor) -> Tensor:
        return counts.mean() / counts

    def forward(self, losses: Tensor, y: Tensor) -> Tensor:
        return per_label(self.weights, y)

    def class_exposure(self, task: Task) -> Tensor:
        return task.counts * self.class_weights(task.counts)


class EffectiveNumber(InverseFrequency):
    """Cui et al., CVPR 2019: the inverse of (1 − β^n) / (1 − β)."""

    def class_weights(self, counts: Tensor) -> Tensor:
        return super().class_weights(1 - EFFECTIVE_NUMBER_BETA**counts)


class BalancedSampling(Rule):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.shares = task.per_row(1 / task.counts).double().cpu().numpy()

    def class_exposure(self, task: Task) -> Tensor:
        return torch.ones_like(task.counts)


class Focal(Rule):
    """Lin et al., ICCV 2017: (1 − p)^γ, with p = exp(−loss)."""

    weighs = True

    def forward(self, losses: Tensor, y: Tensor) -> Tensor:
        return (1 - torch.exp(-losses.clamp(min=0))) ** FOCAL_GAMMA


class MetaWeightNet(Rule):
    """Shu et al., NeurIPS 2019: a 1-100-1 network from loss to weight, trained by the meta step."""

    weighs = True
    groups: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("groups", self.class_groups(task.counts))
        self.net = nn.Sequential(
            nn.Linear(1, WEIGHT_NET_UNITS), nn.ReLU(), nn.Linear(WEIGHT_NET_UNITS, int(self.groups.max()) + 1)
        )
        for param in self.net[2].parameters():  # a random first curve would outlast a cautious training
            nn.init.zeros_(param)

    def class_groups(self, counts: Tensor) -> Tensor:
        return torch.zeros_like(counts)

    def curves(self, losses: Tensor) -> Tensor:
        """The weight that each group of classes gives to each loss, (n, groups)."""
        return self.net(losses[:, None]).sigmoid()

    def forward(self, losses: Tensor, y: Tensor) -> Tensor:
        curves = self.curves(losses)
        if curves.shape[1] == 1:
            return curves[:, 0]
        return curves.gather(1, per_label(self.groups, y).round().long()[:, None])[:, 0]


class ClassAwareMetaWeightNet(MetaWeightNet):
    """CMW-Net (Shu et al., TPAMI 2023): a curve for each k-means group of class sizes, largest first."""

    def class_groups(self, counts: Tensor) -> Tensor:
        sizes = counts.unique()
        centres = sizes[torch.linspace(0, len(sizes) - 1, min(CLASS_GROUPS, len(sizes))).round().long()]
        for _ in range(50):
            groups = (counts[:, None] - centres).abs().argmin(dim=1)
            centres = torch.stack([counts[groups == group].mean() for group in groups.unique()])
        return (groups.max() - groups).float()


RULES: dict[str, Callable[[Task], Rule]] = {
    "none": Rule,
    "inverse_frequency": InverseFrequency,
    "effective_number": EffectiveNumber,
    "balanced_sampling": BalancedSampling,
    "auto": lambda task: Rule(task) if task.multilabel else BalancedSampling(task),
    "focal": Focal,
    "meta": MetaWeightNet,
    "class_aware_meta": ClassAwareMetaWeightNet,
}
