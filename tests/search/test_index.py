import shutil

import numpy as np
import pytest
from PIL import Image

import metahash_bench as mb
from metahash_bench.data.features import Extractor, cached_features
from metahash_bench.data.features.extraction import extract
from metahash_bench.data.images.collection import FileImages
from metahash_bench.data.sources import load_dataset
from metahash_bench.metrics.distances import unit_rows
from metahash_bench.search.adding import Added


def paths(index):
    return [index.path(row) for row in range(len(index))]


def features(index, files):
    return extract(index.extractor, FileImages(files, "."))


def test_search_equals_brute_force(index, folder, draw, tmp_path):
    query = draw(tmp_path / "query.png", "green", 99)
    codes = index.hasher.transform(features(index, [query, *paths(index)]))
    distances = (codes[1:] != codes[0]).sum(axis=1)
    expected = [(index.path(row), distances[row]) for row in np.argsort(distances, kind="stable")]
    reopened = mb.ImageIndex(folder)
    with Image.open(query) as image:
        for given in (query, str(query), image, image.convert("RGBA")):
            assert [(match.path, match.distance) for match in reopened.search(given, 1000)] == expected
    assert {path.parent.name for path, _ in expected[:10]} == {"green"}


@pytest.mark.parametrize("candidates", [6, None])
def test_rerank_orders_the_candidates_by_feature_distance(index, draw, tmp_path, candidates):
    query = draw(tmp_path / "query.png", "red", 99)
    pool = [match.path for match in index.search(query, candidates or 30)]
    gaps = 1 - unit_rows(features(index, pool)) @ unit_rows(features(index, [query]))[0]
    found = index.search(query, 4, rerank=True, candidates=candidates)
    assert [match.path for match in found] == [pool[i] for i in np.argsort(gaps)[:4]]
    assert [match.feature_distance for match in found] == pytest.approx(np.sort(gaps)[:4], rel=2e-3)


def test_an_indexed_file_is_searched_without_the_model(index, photos, extracted):
    (match,) = index.search(photos / "red/3.png", 1, rerank=True)
    assert (match.path, match.distance, match.feature_distance) == (photos / "red/3.png", 0, 0)
    assert extracted == []


def test_a_rotated_photo_is_searched_upright(index, photos, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    with Image.open(photos / "blue/2.png") as image:
        image.rotate(90).save(tmp_path / "turned.png", exif=exif)
    with Image.open(tmp_path / "turned.png") as image:
        assert index.search(image, 1, rerank=True)[0].feature_distance == 0


def test_search_codes(index):
    codes = index.hasher.transform(features(index, paths(index)))
    expected = (codes[:4, None] != codes).sum(axis=2)
    for given in (codes[:4], codes[:4] * 2 - 1, codes[:4].astype(int).tolist()):
        distances, rows = index.search_codes(given, 7)
        np.testing.assert_array_equal(rows, np.argsort(expected, axis=1, kind="stable")[:, :7])
        np.testing.assert_array_equal(distances, np.sort(expected, axis=1)[:, :7])


def test_bad_queries(index, photos, tmp_path):
    query = photos / "red/0.png"
    for message, call in {
        "k must be": lambda: index.search(query, 0),
        "candidates must be": lambda: index.search(query, 5, rerank=True, candidates=4),
        "only with rerank": lambda: index.search(query, rerank=False, candidates=40),
        "cannot read the image": lambda: index.search(tmp_path / "absent.png"),
        "path or a PIL image": lambda: index.search(np.zeros((8, 8, 3))),
        "21 bits, not 24": lambda: index.search_codes(np.zeros((1, 24), bool)),
        "threshold": lambda: index.search_codes(np.full((1, 21), 0.3)),
        "row must be": lambda: index.path(-1),
    }.items():
        with pytest.raises(mb.InputError, match=message):
            call()


def test_adding_again_changes_nothing(index, photos, tmp_path, extracted, monkeypatch):
    (tmp_path / "link").symlink_to(photos)
    (photos / "red/1.png").touch()
    monkeypatch.chdir(photos)
    assert index.add(photos, tmp_path / "link", "green/../red/1.png") == Added(0, 0, 30, [])
    assert (len(index), extracted) == (30, [])


def test_a_changed_file_is_refreshed_in_place(index, folder, photos, draw, tmp_path):
    before = paths(index)
    changed, new = draw(photos / "red/4.png", "blue", 77), draw(photos / "é ü.png", "red", 78)
    assert index.add(photos) == Added(1, 1, 29, [])
    assert paths(mb.ImageIndex(folder)) == [*before, new]
    with Image.open(changed) as image:
        (match,) = index.search(image, 1, rerank=True)
    assert (match.path, match.distance, match.feature_distance) == (changed, 0, 0)


def test_an_unreadable_file_is_skipped_by_name(index, photos, draw):
    (photos / "broken.jpg").write_bytes(b"not an image")
    good = draw(photos / "good.png", "red", 50)
    added = index.add(photos)
    assert (added.new, len(added.skipped), paths(index)[30:]) == (1, 1, [good])
    assert "broken.jpg" in added.skipped[0]
    assert index.add(photos / "broken.jpg").new == 0


def test_prune(index, folder, photos):
    shutil.rmtree(photos / "blue")
    assert index.prune() == 10
    assert {path.parent.name for path in paths(mb.ImageIndex(folder))} == {"green", "red"}
    with Image.open(photos / "red/5.png") as image:
        assert index.search(image, 1, rerank=True)[0].path == photos / "red/5.png"
    shutil.rmtree(photos)
    assert (index.prune(), len(mb.ImageIndex(folder))) == (20, 0)


def test_training_and_indexing_share_one_extraction(folder, photos, extracted):
    index = mb.ImageIndex.create(folder, mb.create("lsh"), Extractor("pixels"), train=photos)
    extracted.clear()
    assert (index.add(photos).new, extracted) == (30, [])


@pytest.mark.parametrize("part", ["", "train"])
def test_features_cached_by_a_run_are_reused(folder, photos, tmp_path, draw, extracted, part):
    root = tmp_path / "data"
    shutil.copytree(photos, root / "train")
    draw(root / "test/red/0.png", "red", 60)
    extractor = Extractor("pixels", size=8)
    hasher = mb.create("lsh").fit(cached_features(load_dataset("folder", path=root), extractor))
    index = mb.ImageIndex.create(folder, hasher, extractor)
    extracted.clear()
    assert (index.add(root / part).new, extracted) == (30 if part else 31, [])
    with Image.open(root / "train/green/7.png") as image:
        (match,) = index.search(image, 1, rerank=True)
    assert (match.path, match.feature_distance) == (root / "train/green/7.png", 0)


def test_a_hasher_must_fit_the_features(folder):
    hasher = mb.create("lsh").fit(np.eye(5))
    with pytest.raises(mb.InputError, match="trained on 5 features, but pixels at 8 px gives 192"):
        mb.ImageIndex.create(folder, hasher, Extractor("pixels", size=8))
    with pytest.raises(mb.InputError, match="given features"):
        mb.ImageIndex.create(folder.parent / "vectors", hasher, Extractor("given")).encoder.features(None)
    with pytest.raises(mb.InputError, match="not fitted"):
        mb.ImageIndex.create(folder, mb.create("lsh"))
    assert not folder.exists()


def test_a_fine_tuned_hasher_reads_each_image_once(folder, photos, extracted):
    hasher = mb.create("latent", bits=12, backbone="resnet18.a1_in1k", image_size=16, steps=2, batch_size=8)
    made = mb.ImageIndex.create(folder, hasher, train=photos)
    extracted.clear()
    made.add(photos)
    assert sum(extracted) == 30
    index = mb.ImageIndex(folder)
    with Image.open(photos / "green/1.png") as image:
        (match,) = index.search(image, 1, rerank=True)
    assert (index.extractor, match.path, match.distance) == (None, photos / "green/1.png", 0)
