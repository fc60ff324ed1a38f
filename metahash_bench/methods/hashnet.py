import math

import torch
from torch import Tensor

from metahash_bench.limits import Amount
from metahash_bench.methods.common.pairs import balanced_pair_loss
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
        return balanced_pair_loss(relaxed, batch.target, self.scale)
