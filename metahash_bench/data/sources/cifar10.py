from pathlib import Path

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.sources.common.archives import load_archive
from metahash_bench.registry import register_source


@register_source("cifar10")
def load_cifar10(path: Path | None = None, download: bool = True) -> Dataset:
    """60,000 images of 32 px in 10 classes."""
    return load_archive("cifar10", path, download, "cifar-10-batches-py", 10, "CIFAR10", (True, False))
