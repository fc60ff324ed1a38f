"""A frozen backbone's pooled output as features."""

import torch
from torch import nn

from metahash_bench.data.backbones import create_backbone


class Embedding(nn.Module):
    """uint8 (n, size, size, 3) to float16 (n, d)."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, backbone: str, size: int) -> None:
        super().__init__()
        self.network, _, mean, std = create_backbone(backbone, size)
        self.register_buffer("mean", 255 * torch.tensor(mean))
        self.register_buffer("std", 255 * torch.tensor(std))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network(((pixels - self.mean) / self.std).permute(0, 3, 1, 2)).half()
