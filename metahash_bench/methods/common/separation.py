"""Pushing apart binary centres that lie too close to tell their classes apart."""

import torch
from torch import Tensor

MIN_SHARE = 0.25
PASSES = 5


def separated(centres: Tensor) -> Tensor:
    """Flip as few bits as it takes, greedily, for any two ±1 centres to differ in a quarter of them."""
    moved, bits = centres.cpu().clone(), centres.shape[1]
    limit = bits - 2 * max(round(MIN_SHARE * bits), 1)

    def crowding(overlaps: Tensor) -> Tensor:
        return (overlaps - limit).relu().square().sum(dim=0)

    for _ in range(PASSES):
        for own, centre in enumerate(moved):
            for _ in range(bits):
                overlaps = moved @ centre
                overlaps[own] = -bits - 2
                near = overlaps >= limit - 1
                after_flip = crowding(overlaps[near, None] - 2 * moved[near] * centre)
                if after_flip.min() >= crowding(overlaps):
                    break
                centre[torch.argmin(after_flip)] *= -1
    return moved.to(centres.device)
