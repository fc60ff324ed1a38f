import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import yaml

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.features import Extractor, cached_features, extraction, inference
from metahash_bench.data.features.backbones import create_backbone
from metahash_bench.data.features.cache import features_key
from metahash_bench.data.features.extraction import DINOV2, extract, resolve
from metahash_bench.data.images.collection import ArrayImages
from metahash_bench.errors import InputError


def dataset_of(array):
    return Dataset("toy", np.arange(len(array)) % 2, ["a", "b"], ArrayImages(array))


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.fixture
def decoded(monkeypatch):
    """The rows of each block that is decoded."""
    blocks, original = [], ArrayImages.pixels
    monkeypatch.setattr(
        ArrayImages,
        "pixels",
        lambda self, rows, size: blocks.append(list(rows)) or original(self, rows, size),
    )
    return blocks


@pytest.mark.parametrize("shape", [(5, 28, 28), (5, 32, 32, 3)])
def test_pixels_keep_small_images_as_they_are(shape):
    x = cached_features(dataset_of(noise(*shape)), Extractor("pixels"))
    assert np.allclose(x * 255, noise(*shape).reshape(5, -1))


def test_the_key_follows_content_and_settings_but_not_labels():
    dataset, edited, relabelled = (dataset_of(noise(4, 8, 8)) for _ in range(3))
    edited.images = ArrayImages(noise(4, 8, 8) ^ 1)
    relabelled.labels = 1 - relabelled.labels
    extractors = [Extractor("pixels"), Extractor("pixels", size=16), Extractor("gist"), Extractor()]
    assert len({features_key(data, e) for data in (dataset, edited) for e in extractors}) == 8
    assert features_key(relabelled, Extractor()) == features_key(dataset, Extractor("timm", DINOV2, 112))
    assert relabelled.digest != dataset.digest


def test_workers_extract_once(decoded):
    dataset = dataset_of(noise(6, 8, 8))
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: cached_features(dataset, Extractor("pixels")), range(3)))
    assert decoded.count(list(range(6))) == 1
    assert all(np.array_equal(result, results[0]) for result in results)


def test_a_broken_extraction_continues_where_it_stopped(home, decoded):
    dataset, extractor = dataset_of(noise(40, 8, 8)), Extractor("pixels", size=256, grey=True)
    expected = np.array(cached_features(dataset, extractor))
    (path,) = home.glob("cache/features/*.npy")
    path.with_suffix(".unfinished").write_bytes(path.read_bytes()[: int(20.5 * expected[0].nbytes)])
    path.unlink()
    decoded.clear()
    assert np.array_equal(cached_features(dataset, extractor), expected)
    assert decoded == [list(range(16, 32)), list(range(32, 40))]


@pytest.mark.parametrize("suffix", [".npy", ".sums"])
@pytest.mark.parametrize("damage", ["zeroed", "cut", "emptied", "first byte"])
def test_a_damaged_cache_is_extracted_again(home, tmp_path, monkeypatch, suffix, damage):
    dataset, extractor = dataset_of(noise(40, 8, 8)), Extractor("pixels", size=256, grey=True)
    expected = np.array(cached_features(dataset, extractor))
    (path,) = home.glob(f"cache/features/*{suffix}")
    content = path.read_bytes()
    half = content[: len(content) // 2]
    forms = {"zeroed": half.ljust(len(content), b"\0"), "cut": half, "emptied": b""}
    path.write_bytes(forms.get(damage, b"\xff" + content[1:]))
    monkeypatch.setenv("METAHASH_HOME", str(moved := home.rename(tmp_path / "as a new process finds it")))
    assert np.array_equal(cached_features(dataset, extractor), expected)
    assert (moved / path.relative_to(home)).read_bytes() == content


def test_a_cache_hit_imports_no_torch():
    cached_features(dataset_of(np.zeros((2, 8, 8), np.uint8)), Extractor("gist"))
    script = """
import sys, numpy as np
from metahash_bench.data import dataset, features, sources
from metahash_bench.data.images import collection as images
data = dataset.Dataset("toy", np.arange(2), ["a", "b"], images.ArrayImages(np.zeros((2, 8, 8), np.uint8)))
assert features.cached_features(data, features.Extractor("gist")).shape == (2, 512)
features.cache.features_key(data, features.Extractor())
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_gist_peaks_at_the_scale_and_orientation_of_stripes():
    across = np.broadcast_to(np.arange(64), (64, 64))
    waves = [0.3 * across, 0.3 * across.T, 0.3 / 1.85**2 * across]
    stripes = ArrayImages((128 + 100 * np.sin(2 * np.pi * np.array(waves))).astype(np.uint8))
    x = extract(Extractor("gist", size=64), stripes)
    assert [divmod(peak, 8) for peak in x.reshape(3, 32, 16).sum(2).argmax(1)] == [(0, 0), (0, 4), (2, 0)]
    assert np.allclose(extract(Extractor("gist", size=64), stripes.take([1])), x[1], atol=1e-5)


@pytest.mark.parametrize(("bfloat16", "agreement"), [(False, 0.99999), (True, 0.99)])
def test_dinov2_agrees_with_timm(monkeypatch, bfloat16, agreement):
    monkeypatch.setattr(inference, "has_bfloat16", lambda device: bfloat16)
    extraction.load.cache_clear()
    dataset, extractor = dataset_of(noise(2, 16, 16, 3)), Extractor("timm", DINOV2, 28)
    model = timm.create_model(DINOV2, pretrained=True, num_classes=0, img_size=28).eval()
    config = timm.data.resolve_model_data_config(model) | {"input_size": (3, 28, 28)}
    transform = timm.data.create_transform(**config)
    expected = model(torch.stack([transform(dataset.images.read(row)) for row in range(2)]))
    cached, direct = cached_features(dataset, extractor, "cpu"), extract(extractor, dataset.images, "cpu")
    extraction.load.cache_clear()
    assert (cached.dtype, direct.dtype) == (np.float16, np.float32)
    assert np.array_equal(cached, direct)
    assert torch.cosine_similarity(torch.from_numpy(direct), expected).min() > agreement


@pytest.mark.parametrize(("name", "width"), [("torchvision/resnet18", 512), ("mobilenetv3_small_050", 1024)])
def test_a_backbone_reports_its_width(name, width):
    network, found, _, _ = create_backbone(name, 32, pretrained=False)
    assert network(torch.zeros(2, 3, 32, 32)).shape == (2, found) == (2, width)


@pytest.mark.parametrize(
    ("extractor", "message"),
    [
        (("sift",), "choose from: auto, pixels, gist"),
        (("pixels", None, 0), "from 8 to 1024"),
        (("timm",), "features.backbone"),
        (
            (
                "timm",
                "resnet81",
            ),
            "resnet18",
        ),
        (
            (
                "timm",
                "local-dir:weights",
            ),
            "unknown backbone",
        ),
    ],
)
def test_wrong_settings_name_the_choices(extractor, message):
    with pytest.raises(InputError, match=message):
        cached_features(dataset_of(noise(2, 8, 8)), Extractor(*extractor))


def test_a_wrong_device_names_the_choices():
    with pytest.raises(InputError, match="choose from: auto, cpu"):
        inference.choose_device("gpu")


def test_given_features_are_used_as_they_are():
    dataset = Dataset("toy", np.arange(2), ["a", "b"], features=np.eye(2, dtype=np.float32))
    assert cached_features(dataset, Extractor()) is dataset.features
    with pytest.raises(InputError, match="no images"):
        resolve(Extractor("gist"), dataset)


def test_the_presets_name_real_backbones():
    presets = [yaml.safe_load(path.read_text()) for path in Path(__file__).parents[2].glob("conf/features/*")]
    backbones = {Extractor(**preset).backbone for preset in presets} - {None, "???"}
    assert len(backbones) == 4 and backbones <= set(timm.list_pretrained())
