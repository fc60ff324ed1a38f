import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.methods.common.centres import hash_centres
from metahash_bench.registry import register
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Parts
from metahash_bench.training.task import Batch, Task

PAIRS_FROM = 0.1  # of the training
QUANTIZATION = 1e-4


@register("mdsh")
class MDSH(DeepHasher):
    """A softmax over centres that keep the Gilbert–Varshamov distance, and a pull between classmates.

    Paper: Wang et al., Deep hashing with minimal-distance-separated hash centers, CVPR 2023.

    Departures: the shared head and optimiser. The centres are `csq`'s, whose greedy linear code reaches that
    distance without ADMM. Classmates come from the batch instead of a store, after a tenth of the training.
    """

    scale: Amount = 1.0  # times √bits
    pairs: Amount = 1.0

    multilabel = False
    search_space = {"scale": (1.0, 2.0), "pairs": (0.1, 1.0)}

    def parts(self, task: Task) -> dict[str, Tensor]:
        return {"centres": F.normalize(hash_centres(task.classes, self.bits))}

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        unit = F.normalize(u.tanh())
        logs = (self.scale * self.bits**0.5 * unit @ parts.centres.T).log_softmax(dim=1)
        against = torch.log1p(-logs.exp().clamp(max=1 - 1e-6))
        central = -torch.where(batch.target > 0, logs, against).sum(dim=1)
        mates = batch.y[:, None] == batch.y
        pull = (F.softplus((1 - unit @ unit.T) / 2) * mates).sum(dim=1) / mates.sum(dim=1)
        penalty = (u.tanh().abs() - 1).square().mean(dim=1)
        return central + self.pairs * (batch.progress >= PAIRS_FROM) * pull + QUANTIZATION * penalty
