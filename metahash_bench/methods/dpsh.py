import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.registry import register
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Parts
from metahash_bench.training.task import Batch


@register("dpsh")
class DPSH(DeepHasher):
    """The likelihood of pairwise labels, with a penalty on outputs that are far from ±1.

    Paper: Li, Wang and Kang, Feature learning based deep supervised hashing with pairwise labels, IJCAI 2016.

    Departures: the shared head and optimiser. Pairs come from one batch instead of a store of earlier
    outputs, so that a step does not grow with the data, and a short training is not held back by stale
    outputs. Both terms are means, which rescales η.
    """

    quantization: Amount = 0.1

    search_space = {"quantization": (0.03, 0.1, 0.3)}

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        similar = (batch.target @ batch.target.T).clamp_(max=1)
        others = torch.ones_like(similar).fill_diagonal_(0)
        pairs = F.binary_cross_entropy_with_logits(u @ u.T / 2, similar, others, reduction="none")
        quantization = (u.abs() - 1).square().mean(dim=1)
        return pairs.sum(dim=1) / max(len(u) - 1, 1) + self.quantization * quantization
