from functools import lru_cache
from typing import Annotated

import numpy as np
import torch
from scipy.special import betaincinv
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.limits import Amount, within
from metahash_bench.methods.common.unsupervised import SimilarityHasher
from metahash_bench.registry import register
from metahash_bench.training.networks import Dropout


@register("sdc")
class SDC(SimilarityHasher):
    """Unsupervised: pairs keep the order of their features' cosines, spread out as a Beta distribution.

    Paper: Ng et al., Unsupervised hashing with similarity distribution calibration, BMVC 2023.

    Departures: the shared width and optimiser, with the paper's GELU and BatchNorm. Features are centred, and
    all pairs of a batch are used instead of its two halves.
    """

    quantization: Amount = 1.0
    shape: Annotated[float, within(0.1, 1000)] = 5.0  # both of the Beta distribution's parameters

    search_space = {"quantization": (0.1, 1.0), "shape": (5.0, 15.0)}

    def head(self, width: int, classes: int) -> nn.Module:
        layers = nn.Linear(width, self.hidden), nn.GELU(), Dropout(self.dropout)
        return nn.Sequential(*layers, nn.Linear(self.hidden, self.bits), nn.BatchNorm1d(self.bits))

    def pair_loss(self, u: Tensor, cosines: Tensor) -> Tensor:
        first, second = torch.triu_indices(len(u), len(u), 1, device=u.device)
        order, unit = cosines[first, second].argsort(), F.normalize(u)
        gaps = (unit @ unit.T)[first[order], second[order]] - _targets(len(order), self.shape).to(u)
        return (
            gaps.abs().sum() / max(len(gaps), 1)
            + self.quantization * (1 - F.cosine_similarity(u, u.sign())).mean()
        )


@lru_cache(4)
def _targets(pairs: int, shape: float) -> Tensor:
    return torch.from_numpy(2 * betaincinv(shape, shape, (np.arange(pairs) + 0.5) / pairs) - 1).clamp(min=0)
