"""GIST (Oliva and Torralba, 2001): Gabor energy at 4 scales and 8 orientations on a 4 × 4 grid."""

import math

import torch
from torch import nn
from torch.fft import fft2, fftfreq, ifft2, irfft2, rfft2, rfftfreq

from metahash_bench.data.features.inference import Frozen
from metahash_bench.spec import Extractor

SCALES, ORIENTATIONS, GRID = 4, 8, 4
_PREFILTER_CYCLES = 4


class Gist(nn.Module):
    """uint8 (n, size, size, 3) to float32 (n, 512)."""

    source: torch.Tensor
    low_pass: torch.Tensor
    gabors: torch.Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        # A mirrored border keeps the circular convolutions from wrapping one edge onto the other.
        self.border = size // 4
        side = size + 2 * self.border
        inside = torch.arange(size)
        mirrored = [inside[: self.border].flip(0), inside, inside[size - self.border :].flip(0)]
        self.register_buffer("source", torch.cat(mirrored))
        cycles = (fftfreq(side)[:, None] ** 2 + rfftfreq(side) ** 2) * size**2
        self.register_buffer("low_pass", 0.5 ** (cycles / _PREFILTER_CYCLES**2))
        self.register_buffer("gabors", _gabors(side))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        grey = pixels.float().mean(3)
        darkest, brightest = grey.amin((1, 2), keepdim=True), grey.amax((1, 2), keepdim=True)
        grey = 255 * (grey - darkest) / (brightest - darkest).clamp(min=1)
        spectrum = fft2(self._even_contrast(grey[:, self.source][:, :, self.source]))
        inside = slice(self.border, -self.border)
        cells = []
        for gabor in self.gabors:
            response = ifft2(spectrum * gabor)[:, inside, inside]
            energy = (response.real.square() + response.imag.square()).sqrt()
            cells.append(nn.functional.adaptive_avg_pool2d(energy, GRID).flatten(1))
        return torch.cat(cells, 1)

    def _even_contrast(self, grey: torch.Tensor) -> torch.Tensor:
        """Remove slow changes of log brightness, then divide by the local contrast."""
        log = grey.log1p()
        detail = log - self._blur(log)
        return detail / (0.2 + self._blur(detail.square()).abs().sqrt())

    def _blur(self, images: torch.Tensor) -> torch.Tensor:
        return irfft2(rfft2(images) * self.low_pass, s=images.shape[1:])


def load(extractor: Extractor, size: int, device: str) -> tuple[Frozen, int]:
    network = Frozen(Gist(size), size, device, autocast=False)
    return network, network.block_size


def _gabors(side: int) -> torch.Tensor:
    """Transfer functions (scale × orientation, side, side), Gaussian in radius and in angle."""
    vertical, horizontal = torch.meshgrid(fftfreq(side), fftfreq(side), indexing="ij")
    radius, angle = torch.hypot(horizontal, vertical), torch.atan2(vertical, horizontal)
    peaks = 0.3 / 1.85 ** torch.arange(SCALES).view(-1, 1, 1, 1)
    directions = math.pi / ORIENTATIONS * torch.arange(ORIENTATIONS).view(-1, 1, 1)
    turn = (angle + directions + math.pi) % math.tau - math.pi
    sharpness = math.tau * (ORIENTATIONS / 8) ** 2
    return torch.exp(-3.5 * (radius / peaks - 1) ** 2 - sharpness * turn**2).flatten(0, 1)
