from pathlib import Path

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.sources.common.archives import load_archive
from metahash_bench.registry import register_source


@register_source("cifar100")
def load_cifar100(path: Path | None = None, download: bool = True) -> Dataset:
    """60,000 images of 32 px in 100 classes."""
    return load_archive("cifar100", path, download, "cifar-100-python", 100, "CIFAR100", (True, False))
