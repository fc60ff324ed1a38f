import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.registry import register
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Parts
from metahash_bench.training.task import Batch

DISTORTION = 0.05


@register("crovca")
class CroVCA(DeepHasher):
    """Each row predicts the code of its class's mean, while a coding rate keeps the codes diverse.

    Paper: Moummad et al., Image hashing via cross-view code alignment in the age of foundation models, CVPR
    Workshops 2026 (supervised form). Its scores are those of `protocol.ranking=asymmetric`.

    Departures: the shared head and optimiser, with the paper's BatchNorm. Frozen features have one view. The
    coding rate weighs 0.3 instead of 0.1, which scores higher on validation queries.
    """

    diversity: Amount = 0.3

    search_space = {"diversity": (0.1, 0.3, 1.0)}

    def head(self, width: int, classes: int) -> nn.Module:
        return nn.Sequential(super().head(width, classes), nn.BatchNorm1d(self.bits))

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        target = (batch.target @ batch.target.T @ u.detach() > 0).to(u.dtype)
        alignment = F.binary_cross_entropy_with_logits(u, target, reduction="none").mean(dim=1)
        return alignment - self.diversity * coding_rate(F.normalize(u))


def coding_rate(z: Tensor) -> Tensor:
    rows, bits = z.shape
    gram = z.T @ z if bits <= rows else z @ z.T  # both have the same determinant
    spread = torch.eye(len(gram), device=z.device) + bits / (rows * DISTORTION) * gram
    return (bits + rows) / (bits * rows) * spread.logdet() / 2
