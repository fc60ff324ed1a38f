import numpy as np
import pytest
from PIL import Image

import metahash_bench as mb
from metahash_bench.data.features import Extractor

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


@pytest.fixture
def draw():
    """Write a noisy 8 × 8 image of a colour."""

    def write(path, colour, seed):
        noise = np.random.default_rng([seed, *COLOURS[colour]]).integers(-40, 40, (8, 8, 3))
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((noise + COLOURS[colour]).astype(np.uint8)).save(path)
        return path

    return write


@pytest.fixture
def photos(tmp_path, draw):
    """Three class folders of ten images."""
    for colour in COLOURS:
        for number in range(10):
            draw(tmp_path / "work/photos" / colour / f"{number}.png", colour, number)
    return tmp_path / "work/photos"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "work/index"


@pytest.fixture
def index(folder, photos):
    made = mb.ImageIndex.create(
        folder, mb.create("lsh", bits=21), Extractor("pixels"), train=photos, rerank=False
    )
    made.add(photos)
    return made


@pytest.fixture
def extracted(monkeypatch):
    """The number of images in each batch that is decoded for a model."""
    from metahash_bench.data.images.collection import FileImages

    counts, pixels = [], FileImages.pixels

    def counting(self, indices, size):
        counts.append(len(indices))
        return pixels(self, indices, size)

    monkeypatch.setattr(FileImages, "pixels", counting)
    return counts
