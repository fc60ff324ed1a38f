from pathlib import Path

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.sources.common.archives import load_archive
from metahash_bench.registry import register_source


@register_source("stl10")
def load_stl10(path: Path | None = None, download: bool = True) -> Dataset:
    """The 13,000 labelled images of STL-10: 96 px, 10 classes."""
    return load_archive("stl10", path, download, "stl10_binary", 10, "STL10", ("train", "test"))
