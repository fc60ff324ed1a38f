import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.methods.common.centres import hash_centres
from metahash_bench.registry import register
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Parts
from metahash_bench.training.task import Batch, Task


@register("hyp2")
class HyP2(DeepHasher):
    """A learned proxy for each class, and a push between rows with several labels that share none.

    Paper: Xu et al., HyP² loss: beyond hypersphere metric space for multi-label image retrieval, ACM MM 2022.

    Departures: the shared head and optimiser. The threshold is the largest cosine between `csq`'s centres
    instead of a value from a table of codes. Means are taken row by row. Other classes push 16 times as hard
    and pairs 4 times, which scores higher on validation queries.
    """

    pairs: Amount = 2.0
    push: Amount = 16.0  # from the other classes' proxies

    search_space = {"pairs": (0.5, 2.0), "push": (1.0, 16.0)}

    def parts(self, task: Task) -> dict[str, Tensor]:
        centres = F.normalize(hash_centres(task.classes, self.bits))
        proxies = nn.Parameter(torch.randn(task.classes, self.bits) * (2 / task.classes) ** 0.5)
        return {"proxies": proxies, "threshold": (centres[:256] @ centres.T).fill_diagonal_(-1).max()}

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        unit, target = F.normalize(u), batch.target
        cosines = unit @ F.normalize(parts.proxies).T
        losses = _mean(1 - cosines, target) + self.push * _mean(
            (cosines - parts.threshold).relu(), 1 - target
        )
        if batch.y.ndim == 1:
            return losses
        several = target.sum(dim=1) > 1
        strangers = (target @ target.T == 0) & several & several[:, None]
        return losses + self.pairs * _mean((unit @ unit.T - parts.threshold).relu(), strangers)


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)
