"""The pairwise likelihood in which similar and dissimilar pairs weigh the same."""

from torch import Tensor
from torch.nn import functional as F


def balanced_pair_loss(codes: Tensor, target: Tensor, scale: float) -> Tensor:
    """Per row of a batch of relaxed codes, without self-pairs. Rows that share a label are similar."""
    similar = (target @ target.T).clamp_(max=1)
    dissimilar = (1 - similar).fill_diagonal_(0)
    similar.fill_diagonal_(0)
    weights = similar / similar.sum().clamp(min=1) + dissimilar / dissimilar.sum().clamp(min=1)
    logits = scale / codes.shape[1] * codes @ codes.T
    return len(codes) * F.binary_cross_entropy_with_logits(logits, similar, weights, reduction="none").sum(
        dim=1
    )
