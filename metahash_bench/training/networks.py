"""The hashing network, and the model that joins it to a method's loss."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.training.task import Batch, Task

DROPOUT_OFFSETS = 2**18


class Dropout(nn.Module):
    """Each mask is a random window into one long mask. Drawing it afresh costs as much as a layer."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        mask = _long_mask(self.rate, x.numel() + DROPOUT_OFFSETS, x.device, x.dtype)
        return x * mask.narrow(0, int(torch.randint(DROPOUT_OFFSETS, ())), x.numel()).view(x.shape)


@lru_cache(4)
def _long_mask(rate: float, length: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(length, dtype=torch.float32, generator=torch.Generator().manual_seed(0))
    return ((draws >= rate) / (1 - rate)).to(device, dtype)


class Standardise(nn.Module):
    """Centres features and gives them one scale, which keeps their geometry unless `unit_length` is set."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int, unit_length: bool) -> None:
        super().__init__()
        self.unit_length = unit_length
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(()))

    def calibrate(self, features: Tensor, wanted_spread: float) -> None:
        features = features.to(self.mean.dtype)
        self.mean = features.mean(dim=0)
        spread = self._centred(features).square().mean().sqrt()
        self.scale = torch.where(spread > 0, wanted_spread / spread, 1.0)

    def forward(self, features: Tensor) -> Tensor:
        return self._centred(features).mul_(self.scale)

    def _centred(self, features: Tensor) -> Tensor:
        return F.normalize(features - self.mean) if self.unit_length else features - self.mean


class Network(nn.Module):
    """backbone (the identity on frozen features) → standardise → head. Its outputs' signs are the code."""

    def __init__(self, backbone: nn.Module, standardise: Standardise, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.standardise, self.head = backbone, standardise, head
        self._held = False

    @contextmanager
    def holding_backbone(self, hold: bool) -> Iterator[None]:
        """For a pass that needs no gradient for the backbone, and so need not keep its activations."""
        self._held = hold
        try:
            yield
        finally:
            self._held = False

    def features(self, x: Tensor) -> Tensor:
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self._held):
            features = self.backbone(x)
        return self.standardise(features)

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

    def __init__(self, network: Network, parts: Parts, losses: Callable[[Model, Batch], Tensor]) -> None:
        super().__init__()
        self.network, self.parts, self.losses = network, parts, losses

    def forward(self, batch: Batch) -> Tensor:
        return self.losses(self, batch)


class FeatureFeed:
    """Batches from a table of features, which moves to the device that first asks for one."""

    def __init__(self, features: np.ndarray) -> None:
        self.table = as_tensor(features)

    def __call__(self, rows: Tensor, augment: bool) -> Tensor:
        self.table = self.table.to(rows.device)
        return self.table.index_select(0, rows).to(torch.get_default_dtype())


def as_tensor(features: np.ndarray) -> Tensor:
    """torch takes neither read-only memory nor negative strides, which even a single row can have."""
    shareable = features.flags.writeable and min(features.strides) > 0
    return torch.from_numpy(features if shareable else features.copy()).float()


def feature_table(network: Network, task: Task, rows: Tensor | None = None, raw: bool = False) -> Tensor:
    """The features of `rows` (all by default), standardised unless `raw`. No augmentation or gradient."""
    layers = network.backbone if raw else network.features
    rows = torch.arange(task.n, device=task.device) if rows is None else rows
    with torch.no_grad():
        return torch.cat([layers(task.table.feed(part, False)) for part in rows.split(256)])
