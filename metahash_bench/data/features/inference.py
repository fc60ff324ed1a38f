"""Run a frozen network as fast as the device allows. Nothing here changes a value beyond rounding."""

import numpy as np
import torch
from torch import nn

from metahash_bench.errors import InputError


def choose_device(name: str) -> torch.device:
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.cuda.is_available():
        available.append("cuda")
    if name == "auto":
        name = available[-1]
    if name not in available:
        raise InputError(f"the device {name!r} is not available; choose from: auto, {', '.join(available)}")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def images_per_batch(size: int, device: torch.device) -> int:
    """A CPU is fastest while a batch's activations fit its cache, a GPU when it is kept full."""
    budget = 512 * 224**2 if device.type == "cuda" else 4 * 112**2 * max(torch.get_num_threads(), 2)
    return min(max(budget // size**2, 2), 2048)


class Frozen:
    """Call a network from uint8 (n, size, size, 3) arrays to (n, d) arrays."""

    def __init__(self, network: nn.Module, size: int, device: str, *, autocast: bool) -> None:
        self.device = choose_device(device)
        self.autocast = autocast and has_bfloat16(self.device)
        self.network = network.eval().requires_grad_(False).to(self.device)
        self.network.to(memory_format=torch.channels_last)
        self.batch_size = images_per_batch(size, self.device)
        self.block_size = self.batch_size * max(32 // self.batch_size, 1)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, self.autocast):
            batches = torch.from_numpy(pixels).to(self.device).split(self.batch_size)
            return np.concatenate([self.network(batch).cpu().numpy() for batch in batches])
