"""The loaders on small files in the real formats, with torchvision's checksums replaced by theirs."""

import hashlib
import pickle
import shutil
import tarfile
from urllib.error import URLError

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import datasets

from metahash_bench.data.sources import caltech256, load_dataset
from metahash_bench.data.sources.cifar100_coarse import SUPERCLASSES
from metahash_bench.data.splits import make_split
from metahash_bench.errors import InputError
from metahash_bench.spec import Protocol

FINE = sorted(" ".join(SUPERCLASSES.values()).split())


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def download_url(url, root, filename, md5):
        if not datasets.utils.check_integrity(f"{root}/{filename}"):
            raise URLError("offline")

    monkeypatch.setattr(datasets.utils, "download_url", download_url)


def pixels(count, side):
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)


def write(folder, name, content):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)
    return [name, hashlib.md5(content).hexdigest()]


def make_cifar(root, monkeypatch, cifar, key, names):
    folder, images = root / cifar.base_folder, pixels(len(names) + 2, 32)
    for part, rows in (("train_list", images[:-2]), ("test_list", images[-2:])):
        batch = {"data": rows.transpose(0, 3, 1, 2).reshape(-1, 3072), key: list(range(len(rows)))}
        monkeypatch.setattr(cifar, part, [write(folder, getattr(cifar, part)[0][0], pickle.dumps(batch))])
    _, md5 = write(folder, cifar.meta["filename"], pickle.dumps({cifar.meta["key"]: names}))
    monkeypatch.setitem(cifar.meta, "md5", md5)
    return images


def pack(folder, archive):
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:gz" if archive.suffix == ".gz" else "w") as tar:
        tar.add(folder, folder.name)


def test_mnist():
    dataset = load_dataset("mnist")
    assert np.bincount(dataset.labels).tolist() == [500] * 10
    assert np.bincount(dataset.labels[dataset.test]).tolist() == [100] * 10
    assert dataset.images.read(0).size == (28, 28)


def test_cifar10_is_unpacked_once(tmp_path, home, monkeypatch):
    images = make_cifar(tmp_path, monkeypatch, datasets.CIFAR10, "labels", list("abcdefghij"))
    pack(tmp_path / "cifar-10-batches-py", home / "datasets/cifar-10-python.tar.gz")
    dataset = load_dataset("cifar10")
    assert np.array_equal(dataset.images.pixels(range(12), 32), images)
    assert (dataset.labels.tolist(), dataset.test.tolist()) == ([*range(10), 0, 1], [10, 11])
    monkeypatch.delattr(datasets, "CIFAR10")
    assert load_dataset("cifar10").digest == dataset.digest


def test_a_changed_cifar_pickle_is_not_opened(tmp_path, monkeypatch):
    make_cifar(tmp_path, monkeypatch, datasets.CIFAR10, "labels", list("abcdefghij"))
    (tmp_path / "cifar-10-batches-py/test_batch").write_bytes(b"not the published file")
    with pytest.raises(InputError, match="incomplete or has been changed"):
        load_dataset("cifar10", path=tmp_path)


def test_coarse_labels_from_either_kind_of_copy(tmp_path, monkeypatch):
    make_cifar(tmp_path, monkeypatch, datasets.CIFAR100, "fine_labels", FINE)
    for name in FINE:
        write(tmp_path / "folders/train" / name, "1.pgm", b"P5 1 1 255 " + name.encode())
    for copy in ("cifar-100-python", "folders"):
        dataset = load_dataset("cifar100_coarse", path=tmp_path / copy)
        assert dataset.name == "cifar100_coarse"
        assert dataset.labels[:10].tolist() == [4, 1, 14, 8, 0, 6, 7, 7, 18, 3]
        assert np.bincount(dataset.labels[:100]).tolist() == [5] * 20
    with pytest.raises(InputError, match="100 classes, but cifar10 has 10"):
        load_dataset("cifar10", path=tmp_path / "folders")


def test_stl10(tmp_path, monkeypatch):
    folder, images = tmp_path / "stl10_binary", pixels(12, 96)
    for part, rows in (("train", images[:10]), ("test", images[10:])):
        x = write(folder, f"{part}_X.bin", rows.transpose(0, 3, 2, 1).tobytes())
        y = write(folder, f"{part}_y.bin", bytes(range(1, len(rows) + 1)))
        monkeypatch.setattr(datasets.STL10, f"{part}_list", [x, y])
    write(folder, "class_names.txt", "\n".join("abcdefghij").encode())
    dataset = load_dataset("stl10", path=tmp_path)
    assert np.array_equal(dataset.images.pixels(range(12), 96), images)
    assert (dataset.labels.tolist(), dataset.class_names) == ([*range(10), 0, 1], list("abcdefghij"))


def test_caltech256_survives_strays_and_a_broken_unpacking(tmp_path, home, monkeypatch):
    folder = tmp_path / "256_ObjectCategories"
    for name in ("001.ak47/001_0001", "002.dog/002_0001", "002.dog/002_0002", "002.dog/extra/stray"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (9, 6), 90).save(folder / f"{name}.jpg")
    with pytest.raises(InputError, match="has 3 of Caltech-256's 30,607 images"):
        load_dataset("caltech256", path=tmp_path)
    monkeypatch.setattr(caltech256, "IMAGES", 3)
    pack(folder, home / "datasets/caltech256/256_ObjectCategories.tar")
    shutil.copytree(folder / "001.ak47", home / "datasets/caltech256/256_ObjectCategories/001.ak47")
    dataset = load_dataset("caltech256")
    assert (dataset.labels.tolist(), dataset.test) == ([0, 1, 1], None)
    assert dataset.images.read(2).getpixel((0, 0)) == (90, 90, 90)
    assert dataset.digest == load_dataset("caltech256", path=folder).digest


@pytest.mark.parametrize("source", ["cifar10", "cifar100", "stl10", "caltech256"])
def test_a_failed_download_points_to_a_local_copy(source):
    with pytest.raises(InputError, match=r"offline.*dataset\.path"):
        load_dataset(source)


def dot(path, shade):
    write(path.parent, path.name, b"P5 2 1 255 " + shade.to_bytes(2))


def test_caltech101_has_no_clutter_class(tmp_path):
    for number, name in enumerate(["BACKGROUND_Google", *(f"c{i:03}" for i in range(101))]):
        dot(tmp_path / "101_ObjectCategories" / name / "1.pgm", number)
    dataset = load_dataset("caltech101", path=tmp_path)
    assert (dataset.class_names[0], dataset.labels.tolist()) == ("c000", list(range(101)))


def test_corel5k_keeps_the_tags_of_both_parts(tmp_path):
    write(tmp_path / "labels", "words", b"city\r\nsky\r\nrare\r\nsun\r\n")
    write(tmp_path / "labels", "training_label", b"7 1 2  \r\n8 3 4 \r\n")
    write(tmp_path / "labels", "test_label", b"9 1 2 4\r\n")
    for number, name in enumerate(["train_jpeg/7", "train_jpeg/8", "test_jpeg/9"]):
        dot(tmp_path / f"{name}.jpeg", number)
    dataset = load_dataset("corel5k", path=tmp_path)
    assert (dataset.class_names, dataset.test.tolist()) == (["city", "sky", "sun"], [2])
    assert dataset.labels.tolist() == [[1, 1, 0], [0, 0, 1], [1, 1, 1]]


def test_human_labels_reach_the_right_images(tmp_path):
    clean, root = np.random.default_rng(0).permutation(100) % 10, tmp_path / "cifar"
    for row, label in enumerate(clean.tolist()):
        dot(root / f"train/{label}/{(clean[:row] == label).sum():04}.pgm", row)
        dot(root / f"test/{label}/0000.pgm", 1000 + label)
    wrong = {"clean_label": 0, "aggre_label": 9, "random_label1": 17, "worse_label": 40}
    sets = {name: (clean + (np.arange(100) < count)) % 10 for name, count in wrong.items()}
    torch.save(sets, file := tmp_path / "human.pt")
    dataset, human = (
        load_dataset("cifar10", path=root, human_labels=file),
        Protocol(noise_kind="human", meta_per_class=0),
    )
    split = make_split(dataset, human, 1, 0.17, 0)
    changed = split.train[split.train_labels != dataset.labels[split.train]]
    assert sorted(dataset.images.read(row).getpixel((1, 0))[0] for row in changed) == list(range(17))
    with pytest.raises(InputError, match=r"choose from: 0, 0\.09, 0\.17, 0\.4"):
        make_split(dataset, human, 1, 0.2, 0)
    (root / "train/3/0002.pgm").rename(root / "train/3/cat_s_0002.pgm")
    with pytest.raises(InputError, match="official order"):
        load_dataset("cifar10", path=root, human_labels=file)
