"""An export gives the index's neighbours, in a process without this package."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import metahash_bench as mb
from metahash_bench.data.features import Extractor
from metahash_bench.data.images.collection import ArrayImages

PAGE = (Path(__file__).parents[2] / "docs/catalogue.md").read_text()
ALONE = (
    re.search(r"```python\n(# my_search\.py\n.*?)```", PAGE, re.DOTALL)[1]
    + """
import sys
print(json.dumps(search(sys.argv[1], np.load(sys.argv[2]), 5)))
assert not {"metahash_bench", "torch", "onnx", "PIL", "sklearn"} & sys.modules.keys()
"""
)
RNG = np.random.default_rng(0)
Y = np.arange(620) % 5
X = (RNG.normal(size=(5, 40))[Y] + RNG.normal(size=(620, 40)) + 2).astype(np.float32)


def exported_neighbours(index, queries, tmp_path):
    index.export(tmp_path / "export")
    np.save(tmp_path / "queries.npy", queries)
    command = [sys.executable, "-c", ALONE, tmp_path / "export", tmp_path / "queries.npy"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


@pytest.mark.parametrize(
    ("method", "params", "rerank"),
    [
        ("metahash_plus", {"bits": 100, "steps": 20}, True),
        ("pca_abq", {"bits": 21, "unit_length": True}, False),
        ("pq", {"bits": 48}, False),
        ("rabitq", {}, True),
    ],
)
def test_vectors(folder, tmp_path, method, params, rerank):
    index = mb.ImageIndex.create(
        folder, mb.create(method, **params), train=mb.Dataset.of(X, Y), rerank=rerank
    )
    index.add_vectors(X[20:], [f"é{row}" for row in range(600)])
    expected = [[match.id for match in own] for own in index.search_many(X[:20], 5)]
    assert exported_neighbours(index, X[:20], tmp_path) == expected


def test_images_with_their_preprocessing(folder, photos, tmp_path):
    (index := mb.ImageIndex.create(folder, mb.create("lsh", bits=64), Extractor("pixels"), train=photos)).add(
        photos
    )
    queries = np.stack([Image.open(file).resize((33, 20)) for file in sorted(photos.glob("*/[12].png"))])
    expected = [str(own[0].path) for own in index.search_many(list(map(Image.fromarray, queries)))]
    assert [own[0] for own in exported_neighbours(index, queries, tmp_path)] == expected
    with pytest.raises(mb.InputError, match="new or empty"):
        index.export(photos)


def test_a_backbone(folder, photos, tmp_path):
    extractor = Extractor("timm", "resnet18.a1_in1k", 32)
    (index := mb.ImageIndex.create(folder, mb.create("lsh", bits=64), extractor, train=photos)).add(photos)
    files = sorted(photos.glob("*/[12].png"))
    queries = np.stack([Image.open(file) for file in files])
    assert [own[0] for own in exported_neighbours(index, queries, tmp_path)] == list(map(str, files))
    found = onnxruntime.InferenceSession(tmp_path / "export/encoder.onnx").run(
        ["features"], {"images": queries}
    )[0]
    expected = index.encoder.features(ArrayImages(queries))
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected)


def test_a_kernel_method_is_refused_and_leaves_nothing(folder, tmp_path):
    (index := mb.ImageIndex.create(folder, mb.create("klsh"), train=mb.Dataset.of(X))).add_vectors(
        X, range(620)
    )
    with pytest.raises(mb.InputError, match="neither a network nor a linear map"):
        index.export(tmp_path / "out/export")
    assert not list((tmp_path / "out").iterdir())
