"""The hashing network, and the model that joins it to a method's loss."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from metahash_bench.training.task import Batch, Task


class Dropout(nn.Module):
    """Dropout in steps of 1/256, eight units to a random word. `nn.Dropout` costs as much as a layer."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.cut = min(round(rate * 256), 255)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.cut:
            return x
        words = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device).random_(-(2**63), None)
        draws = words.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype)
        return x * draws.sub_(self.cut - 1).clamp_(0, 1).mul_(256 / (256 - self.cut))


class Standardise(nn.Module):
    """Centres features and scales them. One scale for all keeps their geometry."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(()))

    def calibrate(self, features: Tensor, wanted_spread: float) -> None:
        self.mean = features.mean(dim=0)
        spread = (features - self.mean).square().mean().sqrt()
        self.scale = torch.where(spread > 0, wanted_spread / spread, 1.0)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale


class Network(nn.Module):
    """backbone (the identity on frozen features) → standardise → head. Its outputs' signs are the code."""

    def __init__(self, backbone: nn.Module, width: int, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.standardise, self.head = backbone, Standardise(width), head

    def features(self, x: Tensor) -> Tensor:
        return self.standardise(self.backbone(x))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.features(x))


class Parts(nn.Module):
    """A loss's own state, by name. Modules and parameters are trained; plain tensors are not."""

    def __init__(self, parts: Mapping[str, nn.Module | Tensor]) -> None:
        super().__init__()
        for name, part in parts.items():
            if isinstance(part, nn.Module | nn.Parameter):
                setattr(self, name, part)
            else:
                self.register_buffer(name, part)

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name)


class Model(nn.Module):
    """Maps a batch to one loss per row."""

    def __init__(self, network: Network, parts: Parts, losses: Callable[["Model", Batch], Tensor]) -> None:
        super().__init__()
        self.network, self.parts, self.losses = network, parts, losses

    def forward(self, batch: Batch) -> Tensor:
        return self.losses(self, batch)


def feature_table(network: Network, task: Task, rows: Tensor | None = None) -> Tensor:
    """The standardised features of `rows` (all by default), without augmentation or gradient."""
    rows = torch.arange(task.n, device=task.device) if rows is None else rows
    with torch.no_grad():
        return torch.cat([network.features(task.inputs(part, False)) for part in rows.split(256)])
