import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.methods.common.unsupervised import SimilarityHasher
from metahash_bench.registry import register


@register("bihalf")
class BiHalf(SimilarityHasher):
    """Unsupervised: each bit is set for exactly half of a batch, and the codes' cosines follow the features'.

    Paper: Li and van Gemert, Deep unsupervised image hashing by maximizing bit entropy, AAAI 2021.

    Departures: the shared head (not one linear layer) and optimiser. Features are centred, and all pairs of a
    batch are used instead of its two halves. The paper's extra gradient is written as a loss.
    """

    pull: Amount = 6.0

    search_space = {"pull": (0.06, 0.6, 6.0)}

    def pair_loss(self, u: Tensor, cosines: Tensor) -> Tensor:
        halves = torch.where(u > u.median(dim=0).values, 1.0, -1.0)
        codes = F.normalize(halves + (u - u.detach()))
        return (codes @ codes.T - cosines).square().mean() + self.pull / 2 * (u - halves).square().mean()
