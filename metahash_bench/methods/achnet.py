import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.methods.common.logits import ClassifierHasher
from metahash_bench.methods.common.targets import class_outputs
from metahash_bench.registry import register
from metahash_bench.training.networks import Dropout, Model, Parts
from metahash_bench.training.task import Batch, Task

CENTRE_REFRESH_STEPS = 100


class AttentionHead(nn.Module):
    """Two branches that start equal, and a gate of what they agree on."""

    def __init__(self, width: int, hidden: int, bits: int, dropout: float) -> None:
        super().__init__()
        self.branch = nn.Linear(width, hidden)
        self.twin = copy.deepcopy(self.branch)
        self.hash = nn.Sequential(
            Dropout(dropout), nn.Linear(2 * hidden, hidden), nn.Tanh(), nn.Linear(hidden, bits)
        )

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.branch(x), self.twin(x)
        gate = first.tanh() * second.tanh()
        return self.hash(torch.cat([first * gate, second * gate], dim=1))


@register("achnet")
class ACHNet(ClassifierHasher):
    """Long-tail hashing with a gate between two branches, and a contrast with the classes' mean codes.

    Paper: Kou et al., Attention-guided contrastive hashing for long-tailed image retrieval, IJCAI 2022.

    Departures: the shared hidden width (not 2,000) and optimiser; the second branch and layer come on top of
    the shared head's size. The mean codes are renewed every 100 steps, from about 2,000 rows.
    """

    scale: Amount = 1.0  # the inverse of the contrast's temperature
    classification: Amount = 0.2

    multilabel = False
    search_space = {"scale": (1.0, 4.0), "classification": (0.2, 1.0)}

    def head(self, width: int, classes: int) -> nn.Module:
        return AttentionHead(width, self.hidden, self.bits, self.dropout)

    def parts(self, task: Task) -> dict[str, nn.Module | Tensor]:
        return {
            "classifier": nn.Linear(self.bits, task.classes),
            "centres": torch.zeros(task.classes, self.bits),
        }

    def refresh(self, model: Model, task: Task, step: int) -> None:
        if step % CENTRE_REFRESH_STEPS == 0:
            model.parts.centres = F.normalize(class_outputs(model, task).tanh().mean(dim=1))

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        logits = self.scale * F.normalize(u.tanh()) @ parts.centres.T
        others = logits.scatter(1, batch.y[:, None], -1e4).logsumexp(dim=1)
        contrast = (others - logits.gather(1, batch.y[:, None])[:, 0]) / self.scale
        return contrast + self.classification * self.cross_entropy(parts.classifier(u.tanh()), batch)
