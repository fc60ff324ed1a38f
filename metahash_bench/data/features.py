"""Feature extractors, and the cache that lets each run once for a collection of images."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from filelock import FileLock

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images import Images
from metahash_bench.data.pixels import flatten
from metahash_bench.digest import code_digest, digest
from metahash_bench.errors import InputError, check_choice, check_number
from metahash_bench.progress import progress
from metahash_bench.storage import home

DINOV2 = "vit_small_patch14_dinov2.lvd142m"
MAX_SIZE = 1024

# Checking any other backbone's name costs an import of timm, several seconds.
_PRESET_BACKBONES = {DINOV2, "resnet18.a1_in1k", "resnet34.a1_in1k", "resnet50.a1_in1k"}

# With decoding, these modules alone determine a kind's values, so editing any other keeps the cache.
_MODULES = {"pixels": "pixels", "gist": "gist", "timm": "embedding"}


@dataclass(frozen=True)
class Extractor:
    kind: str = "auto"
    backbone: str | None = None
    size: int | None = None
    grey: bool = False  # pixels only: one value for each pixel instead of three

    @property
    def label(self) -> str:
        return f"{self.backbone}@{self.size}" if self.kind == "timm" else self.kind

    def check(self) -> None:
        check_choice("features.kind", self.kind, ["auto", *_MODULES, "given"])
        if self.size is not None:
            check_number("features.size", self.size, 8, MAX_SIZE, whole=True)
        if (self.kind == "timm") != (self.backbone is not None):
            raise InputError("features.backbone and features=timm go together; set both or neither")
        if self.kind == "timm" and self.backbone not in _PRESET_BACKBONES:
            from metahash_bench.data.backbones import check_backbone

            check_backbone(str(self.backbone))

    def resolved(self, dataset: Dataset) -> "Extractor":
        """This extractor with every open choice made for the data set."""
        images = dataset.images
        if self.kind in ("auto", "given") and dataset.features is not None:
            return Extractor("given")
        if images is None:
            raise InputError(f"{dataset.name} holds features and no images; use features=auto")
        if self.kind == "given":
            raise InputError(f"{dataset.name} holds images and no features; use features=auto")
        if self.kind == "auto":
            return Extractor("timm", DINOV2, self.size or 112)
        if self.kind == "timm":
            return replace(self, size=self.size or 224)
        if self.kind == "gist":
            return replace(self, size=self.size or _own_size(images, 32, 128))
        return replace(self, size=self.size or _own_size(images, 8, 32), grey=self.grey or images.grey)

    def extract(self, images: Images, device: str = "auto") -> np.ndarray:
        """float32 (n, d), not cached. The network stays loaded for the next call."""
        if not len(images):
            raise InputError("there are no images to extract features from")
        return np.concatenate(list(self._blocks(images, device)), dtype=np.float32)

    def _blocks(self, images: Images, device: str, start: int = 0) -> Iterator[np.ndarray]:
        """Features from row `start` on. The next block is decoded while the current one is computed."""
        if self.kind not in _MODULES or self.size is None:
            raise InputError(f"features={self.kind} cannot be computed from images")
        compute, step = _load(self, self.size, device)
        blocks = [
            np.arange(first, min(first + step, len(images))) for first in range(start, len(images), step)
        ]
        with ThreadPoolExecutor(1) as pool:
            decoded = (pool.submit(images.pixels, rows, self.size) for rows in blocks)
            upcoming = next(decoded, None)
            while current := upcoming:
                upcoming = next(decoded, None)
                block = compute(current.result())
                if not np.isfinite(block).all():
                    raise InputError(f"{self.label} gives NaN or infinite features; choose another backbone")
                yield block


def _own_size(images: Images, low: int, high: int) -> int:
    sample = range(0, len(images), len(images) // 8 + 1)
    return int(np.clip(max(min(images.read(row, high).size) for row in sample), low, high))


@lru_cache(maxsize=1)
def _load(extractor: Extractor, size: int, device: str) -> tuple[Callable[[np.ndarray], np.ndarray], int]:
    """A function from pixels to features, and the number of images to give it at a time."""
    if extractor.kind == "pixels":
        return partial(flatten, grey=extractor.grey), max(2**20 // size**2, 1)
    from metahash_bench.data.inference import Frozen, skip_unread_tokens

    if extractor.kind == "gist":
        from metahash_bench.data.gist import Gist

        network = Frozen(Gist(size), size, device, autocast=False)
    else:
        from metahash_bench.data.embedding import Embedding

        embedding = Embedding(str(extractor.backbone), size)
        skip_unread_tokens(embedding.network)
        network = Frozen(embedding, size, device, autocast=True)
    return network, network.batch_size * max(32 // network.batch_size, 1)


def features_key(dataset: Dataset, extractor: Extractor) -> str:
    """Digest the content, the settings and the code behind the features, but not device or precision."""
    extractor = extractor.resolved(dataset)
    modules = [] if extractor.kind == "given" else ["decoding", _MODULES[extractor.kind]]
    code = code_digest(*(f"metahash_bench.data.{module}" for module in modules))
    return digest(dataset.row_keys(), asdict(extractor), code)


def cache_path(dataset: Dataset, extractor: Extractor) -> Path:
    return home() / "cache" / "features" / f"{features_key(dataset, extractor)}.npy"


def cached_features(dataset: Dataset, extractor: Extractor, device: str = "auto") -> np.ndarray:
    """A read-only (n, d) array, extracted by whichever process asks first."""
    extractor = extractor.resolved(dataset)
    if extractor.kind == "given" and dataset.features is not None:
        return dataset.features
    assert dataset.images is not None
    path = cache_path(dataset, extractor)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _fill(path, dataset.images, extractor, device)
    return np.load(path, mmap_mode="r")


def _fill(path: Path, images: Images, extractor: Extractor, device: str) -> None:
    """Append rows to an unfinished .npy file, whose length tells how far an earlier attempt came.

    Plain writes, because a memory map on a full disk kills the process instead of raising an error.
    """
    unfinished = path.with_suffix(".unfinished")
    probe = next(extractor._blocks(images.take([0]), device))
    header = {"descr": probe.dtype.str, "fortran_order": False, "shape": (len(images), probe.shape[1])}
    unfinished.touch()
    with unfinished.open("rb+") as file:
        np.lib.format.write_array_header_1_0(file, header)
        first_row = file.tell()
        done = (file.seek(0, os.SEEK_END) - first_row) // probe.nbytes
        if done < len(images):
            # The same batches as an unbroken extraction's give the same rounding.
            done -= done % _load(extractor, extractor.size, device)[1]
        file.truncate(file.seek(first_row + done * probe.nbytes))
        with progress(f"Extracting {extractor.label}", len(images), "image", done) as bar:
            for block in extractor._blocks(images, device, done):
                file.write(block.tobytes())
                file.flush()
                bar.update(len(block))
        os.fsync(file.fileno())
    unfinished.replace(path)
