import unicodedata

import pytest
from PIL import Image

from metahash_bench.data.sources import load_dataset
from metahash_bench.errors import InputError

LISTS = {
    "train": "img/a.png 1 0 1\nimg/day 1 0.png 0 1 0\n",
    "database": "./img/a.png 1 0 1\nimg/é.png 0 0 0\n",
    "test": "img/q.png 0 1 1\nimg/a.png 1 0 1\n",
}


@pytest.fixture
def load(tmp_path):
    (tmp_path / "img").mkdir()
    for shade, name in enumerate(["a", "day 1 0", "é", "q"]):
        Image.new("L", (4, 4), shade).save(tmp_path / f"img/{name}.png")

    def write_and_load(lists, folder=tmp_path, encoding="utf-8", **options):
        folder.mkdir(exist_ok=True)
        for name, text in lists.items():
            (folder / f"{name}.txt").write_bytes(text.encode(encoding))
        return load_dataset("lists", path=folder, **options)

    return write_and_load


def test_rows_labels_and_splits(load):
    dataset = load(LISTS)
    assert dataset.labels.dtype == bool
    assert dataset.labels.tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0], [0, 1, 1], [1, 0, 1]]
    assert [rows.tolist() for rows in (dataset.train, dataset.database, dataset.test)] == [
        [0, 1],
        [0, 2],
        [3, 4],
    ]
    assert dataset.images.name(1) == "img/day 1 0.png"
    assert dataset.row_keys[4] == dataset.row_keys[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("/", "\\"),
        lambda text: text.replace(".png ", ".png\t").replace("\n", " \t\n\n"),
        lambda text: text.replace(" 1\n", " 1.0e+00\n").rstrip(),
        lambda text: text.replace("img/q.png", '"img/q.png"'),
        lambda text: unicodedata.normalize("NFD", text),
    ],
)
def test_lists_as_people_save_them(load, change):
    assert load({name: change(text) for name, text in LISTS.items()}).digest == load(LISTS).digest


@pytest.mark.parametrize(("first", "second"), [("1 0", "0 1"), ("3", "12")])
def test_one_label_each_becomes_class_numbers(load, first, second):
    text = f"img/q.png {second}\nimg/a.png {first}\n"
    assert load(dict.fromkeys(LISTS, text)).labels.tolist() == [0, 1, 0, 1]


def test_images_can_live_elsewhere(load, tmp_path):
    assert load(LISTS, tmp_path / "lists", images=tmp_path).digest == load(LISTS).digest


@pytest.mark.parametrize(
    ("database", "message"),
    [
        ("\nimg/q.png 1 0", "line 2: it has 2 labels"),
        ("img/q.png 1 2 0", "0 or 1, not 2"),
        ("img/q.png,1,0,0", "line 1: expected a path"),
        ("img/q.png\tNaN\t0\t0", "line 1: expected a path"),
        ("img/gone.png 1 0 0", "gone.png.*no such image"),
        ("img/a.png 0 0 1", "listed earlier with other labels"),
        ("\n", "lists no images"),
    ],
)
def test_a_wrong_line_is_named(load, database, message):
    with pytest.raises(InputError, match=f"database.txt.*{message}"):
        load(LISTS | {"database": database})


def test_a_missing_list_and_another_encoding_are_named(load):
    with pytest.raises(InputError, match="no list such as"):
        load({})
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(LISTS, encoding="utf-16")


@pytest.mark.parametrize("start", ["/home/author/dataset/coco/", "./data/coco/", "D:\\sets\\"])
def test_paths_from_the_authors_machine(load, start):
    moved = {name: text.replace("./", "").replace("img/", f"{start}img/") for name, text in LISTS.items()}
    assert load(moved).digest == load(LISTS).digest


def test_paths_and_labels_in_separate_files(load, tmp_path):
    files = {}
    for name, text in LISTS.items():
        files[f"{name}_img"] = "\n".join(line[:-6] for line in text.splitlines())
        files[f"{name}_label_onehot"] = "\n".join(line[-5:] for line in text.splitlines())
    assert load(files, tmp_path / "lists").digest == load(LISTS).digest


def test_case_17_lists_with_a_prefix_and_no_database(load):
    lists = {"train": "img/a.png 0\nimg/é.png 1", "val": "img/day 1 0.png 1", "test": "img/q.png 0"}
    dataset = load({f"Scenes_{name}": text for name, text in lists.items()})
    assert (dataset.test.tolist(), dataset.train, dataset.database) == ([3], None, None)
    assert dataset.images.name(3) == "img/q.png"


def test_unlabelled_and_trusted_lists(load):
    lists = {
        "train": "img/a.png 0\nimg/é.png 0\nimg/q.png -1",
        "trusted": "img/é.png 1",
        "unlabeled": "img/day 1 0.png",
    }
    dataset = load(lists)
    assert (dataset.labels.tolist(), dataset.trusted.tolist()) == ([0, 1, -1, -1], [1])
