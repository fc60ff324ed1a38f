"""The loss for rows with several labels, which have no one centre to go to."""

import torch
from torch import Tensor
from torch.nn import functional as F


def ranking_loss(codes: Tensor, target: Tensor, scale: float) -> Tensor:
    """Per row, a smooth −log precision at each row that shares a label with it.

    The strangers ahead of a match are counted softly, and set against the number of matches.
    """
    similar = (target @ target.T).clamp_(max=1)
    logits = scale / codes.shape[1] * codes @ codes.T
    strangers = (logits - 1e4 * (similar + torch.eye(len(codes), device=codes.device))).logsumexp(
        dim=1, keepdim=True
    )
    matches = similar.fill_diagonal_(0).sum(dim=1, keepdim=True).clamp(min=1)
    return (F.softplus(strangers - matches.log() - logits) * similar / matches).sum(dim=1)
