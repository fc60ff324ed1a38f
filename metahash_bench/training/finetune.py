"""Training a backbone on images: streaming, augmentation and mixed precision."""

import statistics
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.data.features.inference import has_bfloat16
from metahash_bench.data.images.collection import Images

MAX_CACHED_BYTES = 2**31
RELATIVE_RATE = 1e-3  # of the median layer's root-mean-square weight
SMALLEST_CROP = 0.7  # of a side


class Backbone(nn.Module):
    """Maps (n, 3, size, size) pixels in 0..255 to float32 features.

    With `freeze_norm`, BatchNorm keeps its pretrained statistics and learns only scale and shift.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, body: nn.Module, mean: Any, std: Any, precision: str, freeze_norm: bool) -> None:
        super().__init__()
        self.body = body.to(memory_format=torch.channels_last)
        self.precision, self.freeze_norm = precision, freeze_norm
        self.register_buffer("mean", 255 * (torch.as_tensor(mean) * torch.ones(3)).view(1, 3, 1, 1))
        self.register_buffer("std", 255 * (torch.as_tensor(std) * torch.ones(3)).view(1, 3, 1, 1))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.modules():
            if self.freeze_norm and isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.eval()
        return self

    def forward(self, pixels: Tensor) -> Tensor:
        x = ((pixels - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        mixed = self.precision == "bfloat16" or (self.precision == "auto" and has_bfloat16(x.device))
        with torch.autocast(x.device.type, torch.bfloat16, enabled=mixed):
            return self.body(x).float()


def default_rate(params: Sequence[Tensor]) -> float:
    """Adam's steps ignore the weights' size, which is 16 times larger in timm's ResNets than in DINOv2."""
    sizes = [float(param.detach().square().mean().sqrt()) for param in params if param.ndim > 1]
    return RELATIVE_RATE * statistics.median(sizes or [0])


def read_pixels(images: Images, rows: np.ndarray, size: int, device: torch.device) -> Tensor:
    return torch.from_numpy(images.pixels(rows, size)).to(device).permute(0, 3, 1, 2)


class ImageFeed:
    """Batches of training images. They are decoded once if they fit in 2 GiB, and otherwise streamed."""

    def __init__(self, images: Images, size: int, flip: bool) -> None:
        self.images, self.size, self.flip = images, size, flip
        fits = len(images) * size * size * 3 <= MAX_CACHED_BYTES
        self.cache = read_pixels(images, np.arange(len(images)), size, torch.device("cpu")) if fits else None

    def __call__(self, rows: Tensor, augment: bool) -> Tensor:
        if self.cache is None:
            pixels = read_pixels(self.images, rows.cpu().numpy(), self.size, rows.device).float()
        else:
            self.cache = self.cache.to(rows.device)
            pixels = self.cache[rows].float()
        return self._crop_and_flip(pixels) if augment else pixels

    def _crop_and_flip(self, pixels: Tensor) -> Tensor:
        side, offset, coin = torch.rand(3, len(pixels), 2, device=pixels.device)
        side = SMALLEST_CROP + (1 - SMALLEST_CROP) * side
        shift = (2 * offset - 1) * (1 - side)
        if self.flip:
            side[:, 0] *= torch.where(coin[:, 0] < 0.5, -1, 1)
        transform = torch.cat([torch.diag_embed(side), shift[:, :, None]], dim=2)
        grid = F.affine_grid(transform, list(pixels.shape), align_corners=False)
        return F.grid_sample(pixels, grid, padding_mode="border", align_corners=False)
