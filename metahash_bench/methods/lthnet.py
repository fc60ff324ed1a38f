from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import TrainingSet
from metahash_bench.limits import within
from metahash_bench.methods.common.logits import ClassifierHasher
from metahash_bench.registry import register
from metahash_bench.training.networks import Dropout, Model, Parts, feature_table
from metahash_bench.training.task import Batch, Task

MEMORY_REFRESH_STEPS = 100
MAX_SLOTS = 12_000  # each step attends to all of them


class MemoryHead(nn.Module):
    """Adds to a hidden vector what attention retrieves from a memory of class prototypes."""

    memory: Tensor

    def __init__(self, width: int, hidden: int, slots: int, bits: int, dropout: float) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), Dropout(dropout))
        self.attention, self.selector = nn.Linear(hidden, slots), nn.Linear(hidden, hidden)
        self.hash = nn.Linear(hidden, bits)
        self.register_buffer("memory", torch.zeros(slots, hidden))

    def forward(self, x: Tensor) -> Tensor:
        v = self.embed(x)
        return self.hash(v + self.selector(v).tanh() * (self.attention(v).softmax(dim=1) @ self.memory))


def diverse_prototypes(members: Tensor, count: int) -> Tensor:
    """The centroid, then the `count` members that in turn most enlarge the cosine kernel's determinant."""
    chosen = [members.mean(dim=0)]
    residuals, direction = F.normalize(members), chosen[0]
    for _ in range(count):
        direction = F.normalize(direction, dim=0)
        residuals = residuals - (residuals @ direction)[:, None] * direction
        best = residuals.square().sum(dim=1).argmax()
        chosen.append(members[best])
        direction = residuals[best]
    return torch.stack(chosen)


@register("lthnet")
class LTHNet(ClassifierHasher):
    """Long-tail hashing with a memory of each class's centroid and diverse prototypes.

    Paper: Chen, Hou, Leng, Zhang, Lin and Zhang, Long-tail hashing, SIGIR 2021.

    Departures: the shared hidden width (not 2,000) and optimiser; the memory's gate and attention come on
    top of the shared head's size. The memory is renewed every 100 steps. The authors' code omits the
    determinantal selection, so ours is the usual greedy one.
    """

    prototypes: Annotated[int, within(0, 100)] = 3

    multilabel = False
    search_space = {"prototypes": (0, 3)}

    def head(self, width: int, classes: int) -> nn.Module:
        return MemoryHead(width, self.hidden, (self.prototypes + 1) * classes, self.bits, self.dropout)

    def learn(self, data: TrainingSet) -> None:
        if len(data.counts) > (most := MAX_SLOTS // (self.prototypes + 1)):
            raise Unsupported(
                f"lthnet takes up to {most:,} classes with {self.prototypes} prototypes of each, "
                f"and {MAX_SLOTS:,} with prototypes=0"
            )
        super().learn(data)

    def parts(self, task: Task) -> dict[str, nn.Module]:
        return {"classifier": nn.Linear(self.bits, task.classes)}

    def refresh(self, model: Model, task: Task, step: int) -> None:
        if step % MEMORY_REFRESH_STEPS:
            return
        head = model.network.head
        assert isinstance(head, MemoryHead)
        groups = task.y.argsort(stable=True).split(task.counts.long().tolist())
        members = (head.embed(feature_table(model.network, task, rows)) for rows in groups)
        head.memory = torch.cat([diverse_prototypes(vectors, self.prototypes) for vectors in members])

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        return self.cross_entropy(parts.classifier(u.tanh()), batch)
