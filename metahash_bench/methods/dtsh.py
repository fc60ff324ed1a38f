import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.registry import register
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Parts
from metahash_bench.training.task import Batch

POSITIVES = 8


@register("dtsh")
class DTSH(DeepHasher):
    """The likelihood of triplets: a row should be nearer to a similar row than to another, by a margin.

    Paper: Wang, Shi and Kitani, Deep supervised hashing with triplet labels, ACCV 2016.

    Departures: the shared head and optimiser. Triplets come from one batch, with up to 8 similar rows for
    each, itself among them.
    """

    margin: Amount = 5.0
    quantization: Amount = 1.0

    search_space = {"margin": (5.0, 16.0), "quantization": (0.1, 1.0)}

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        inner, similar = u @ u.T, (batch.target @ batch.target.T).clamp_(max=1)
        is_mate, mates = (similar + torch.eye(len(u), device=u.device)).topk(min(POSITIVES, len(u)))
        gaps = F.softplus(self.margin - inner.gather(1, mates)[:, :, None] + inner[:, None])
        counted = is_mate.clamp(max=1)[:, :, None] * (1 - similar)[:, None]
        triplets = (gaps * counted).sum(dim=(1, 2)) / counted.sum(dim=(1, 2)).clamp(min=1)
        return triplets + self.quantization * (u.abs() - 1).square().mean(dim=1)
