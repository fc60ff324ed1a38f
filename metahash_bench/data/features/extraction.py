"""Running an extractor over images."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from metahash_bench.data.images.collection import Images
from metahash_bench.errors import InputError
from metahash_bench.spec import Extractor

if TYPE_CHECKING:
    from metahash_bench.data.dataset import Dataset

DINOV2 = "vit_small_patch14_dinov2.lvd142m"

# Each has a `load` like the one below. Named, not imported, so that editing one keeps the others' features.
_KINDS = {"pixels": "pixels", "gist": "gist", "timm": "embedding"}
MODULES = {kind: f"metahash_bench.data.features.{module}" for kind, module in _KINDS.items()}


def resolve(extractor: Extractor, dataset: "Dataset") -> Extractor:
    """The extractor with every open choice made for the data set."""
    images, size = dataset.images, extractor.size
    if extractor.kind in ("auto", "given") and dataset.features is not None:
        return Extractor("given")
    if images is None:
        raise InputError(f"{dataset.name} holds features and no images; use features=auto")
    if extractor.kind == "given":
        raise InputError(f"{dataset.name} holds images and no features; use features=auto")
    if extractor.kind == "auto":
        return Extractor("timm", DINOV2, size or 112)
    if extractor.kind == "timm":
        return replace(extractor, size=size or 224)
    if extractor.kind == "gist":
        return replace(extractor, size=size or _own_size(images, 32, 128))
    return replace(extractor, size=size or _own_size(images, 8, 32), grey=extractor.grey or images.grey)


def extract(extractor: Extractor, images: Images, device: str = "auto") -> np.ndarray:
    """float32 (n, d), not cached. The network stays loaded for the next call."""
    if not len(images):
        raise InputError("there are no images to extract features from")
    return np.concatenate(list(blocks(extractor, images, device)), dtype=np.float32)


def blocks(extractor: Extractor, images: Images, device: str, start: int = 0) -> Iterator[np.ndarray]:
    """Features from row `start` on. The next block is decoded while the current one is computed."""
    if extractor.kind not in MODULES or extractor.size is None:
        raise InputError(f"features={extractor.kind} cannot be computed from images")
    compute, step = load(extractor, device)
    parts = [np.arange(first, min(first + step, len(images))) for first in range(start, len(images), step)]
    with ThreadPoolExecutor(1) as pool:
        decoded = (pool.submit(images.pixels, rows, extractor.size) for rows in parts)
        upcoming = next(decoded, None)
        while current := upcoming:
            upcoming = next(decoded, None)
            block = compute(current.result())
            if not np.isfinite(block).all():
                raise InputError(f"{extractor.label} gives NaN or infinite features; choose another backbone")
            yield block


@lru_cache(maxsize=1)
def load(extractor: Extractor, device: str) -> tuple[Callable[[np.ndarray], np.ndarray], int]:
    """A function from pixels to features, and the number of images to give it at a time."""
    return import_module(MODULES[extractor.kind]).load(extractor, extractor.size, device)


def _own_size(images: Images, low: int, high: int) -> int:
    sample = range(0, len(images), len(images) // 8 + 1)
    return int(np.clip(max(min(images.read(row, high).size) for row in sample), low, high))
