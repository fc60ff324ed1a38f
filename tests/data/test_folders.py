import unicodedata

import pytest
from PIL import Image

from metahash_bench.data.images.finding import walk_images
from metahash_bench.data.sources import load_dataset
from metahash_bench.errors import InputError

NFD_CAFE = unicodedata.normalize("NFD", "café")


def make(root, *names):
    for shade, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), shade).save(root / name, "PNG")
    return root


def test_a_messy_folder_equals_a_clean_one(tmp_path):
    clean = make(tmp_path / "clean", "café/1.png", "café/2.png", "dog/1.png", "dog/2.png")
    messy = make(tmp_path / "my photos", f"{NFD_CAFE}/a b.PNG", f"{NFD_CAFE}/trip/é.Jpeg", "dog/1.png")
    make(messy, "dog/._1.png", "__MACOSX/dog/1.png", ".thumbnails/1.png", "dog/.DS_Store", "dog/Thumbs.db")
    (messy / "README.md").touch()
    (messy / "dog/2.png").symlink_to(clean / "dog/2.png")
    (messy / "dog/loop").symlink_to(messy / "dog")
    dataset = load_dataset("folder", path=messy)
    assert (dataset.name, dataset.class_names, dataset.test) == ("my photos", ["café", "dog"], None)
    assert dataset.labels.tolist() == [0, 0, 1, 1]
    assert dataset.images.name(3) == "dog/2.png"
    assert dataset.digest == load_dataset("folder", path=clean).digest
    assert len(list(walk_images(messy))) == 4


@pytest.mark.parametrize(
    ("parts", "test"),
    [
        (["train"], None),
        (["Train", "TEST"], [2, 3]),
        (["train", "val"], [2, 3]),
        (["train", "val", "test"], [4, 5]),
    ],
)
def test_split_folders(tmp_path, parts, test):
    root = make(tmp_path / "data", *(f"{part}/{name}/1.png" for part in parts for name in "ab"))
    dataset = load_dataset("folder", path=root)
    assert dataset.labels.tolist() == [0, 1] * len(parts)
    assert (dataset.test if test is None else dataset.test.tolist()) == test


def test_train_can_be_a_class(tmp_path):
    root = make(tmp_path / "data", "train/1.png", "truck/1.png")
    assert load_dataset("folder", path=root).class_names == ["train", "truck"]


@pytest.mark.parametrize("extra", ["train/loose.png", "Unlabelled/x/1.png", "train/unlabeled/1.png"])
def test_images_outside_the_classes_have_no_label(tmp_path, extra):
    root = make(tmp_path / "data", "train/a/1.png", "train/b/1.png", "test/a/1.png", extra)
    assert load_dataset("folder", path=root).labels.tolist() == [0, 1, -1, 0]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ("train query database", ["train", "database", "query"]),
        ("Query GALLERY", ["GALLERY", "GALLERY", "Query"]),
        ("images/train-IF100 images/query images/database", ["images", "images", "images"]),
        ("seg_train seg_test", [None, None, "seg_test"]),
        ("2019 2020", [None, None, None]),
    ],
)
def test_case_15_parts_are_no_classes(tmp_path, parts, expected):
    root = make(tmp_path / "data", *(f"{part}/{name}/1.png" for part in parts.split() for name in "abcd"))
    dataset = load_dataset("folder", path=root)
    assert dataset.class_names == list("abcd")
    for rows, folder in zip((dataset.train, dataset.database, dataset.test), expected, strict=True):
        assert (
            rows is folder is None or [dataset.images.name(row).split("/")[0] for row in rows] == [folder] * 4
        )


def test_case_15_several_training_folders_need_a_choice(tmp_path):
    parts = ("train-IF1", "train-IF50", "query", "database")
    root = make(tmp_path / "data", *(f"{part}/{name}/1.png" for part in parts for name in "ab"))
    with pytest.raises(InputError, match=r"ambiguous which of train-IF1, train-IF50 .*dataset\.train="):
        load_dataset("folder", path=root)
    with pytest.warns(UserWarning, match="left out: train-IF1"):
        dataset = load_dataset("folder", path=root, train="train-IF50")
    assert dataset.images.name(dataset.train[0]) == "train-IF50/a/1.png"


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["a/images/1.png", "b/images/1.png"], {}),
        (["a/train/1.png", "a/test/1.png", "b/train/1.png"], {}),
        ([f"{name}/{view}/1.png" for name in "ab" for view in ("front", "side")], {"parts": False}),
    ],
)
def test_classes_with_subfolders(tmp_path, names, options):
    assert load_dataset("folder", path=make(tmp_path / "data", *names), **options).class_names == ["a", "b"]


def test_a_trusted_copy_overrules_the_original(tmp_path):
    root = make(tmp_path / "data", "a/1.png", "a/2.png", "b/1.png")
    (root / "trusted/b").mkdir(parents=True)
    (root / "trusted/b/2.png").write_bytes((root / "a/2.png").read_bytes())
    dataset = load_dataset("folder", path=root)
    assert (dataset.labels.tolist(), dataset.trusted.tolist()) == ([0, 1, 1], [2])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "does not exist"),
        (["a/1.png"], "only one class, 'a'"),
        (["a/1.png", "b/notes.txt"], "empty class.*'b'"),
        (["a/1.png", "b/1.png", "b/logo.svg"], "1 of the 3 images.*logo.svg.*not supported"),
        ([f"{part}/{name}/1.png" for part in ("train", "other") for name in "ab"], "what other is for"),
        (["train/a/1.png", "train/b/1.png", "test/a/notes.txt"], "holds no images"),
    ],
)
def test_unusable_folders_name_the_cause(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        load_dataset("folder", path=make(tmp_path / "data", *names))
