import math

import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.registry import register
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Parts
from metahash_bench.training.task import Batch


@register("hashnet")
class HashNet(DeepHasher):
    """A pairwise likelihood that balances similar and dissimilar pairs, while tanh sharpens into the sign.

    Paper: Cao, Long, Wang and Yu, HashNet: deep learning to hash by continuation, ICCV 2017.

    Departures: the shared head and optimiser. Pairs come from one batch, without self-pairs. β grows over
    the training as it does over the authors' 10,000 steps.
    """

    scale: Amount = 10.0

    search_space = {"scale": (5.0, 10.0, 20.0)}

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        relaxed = torch.tanh(math.sqrt(1 + 50 * batch.progress) * u)
        similar = (batch.target @ batch.target.T).clamp_(max=1)
        dissimilar = (1 - similar).fill_diagonal_(0)
        similar.fill_diagonal_(0)
        weights = similar / similar.sum().clamp(min=1) + dissimilar / dissimilar.sum().clamp(min=1)
        logits = self.scale / self.bits * relaxed @ relaxed.T
        return len(u) * F.binary_cross_entropy_with_logits(logits, similar, weights, reduction="none").sum(
            dim=1
        )
