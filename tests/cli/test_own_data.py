"""Users' data from one command."""

import json

import numpy as np
import pytest
from PIL import Image

import metahash_bench as mb
from metahash_bench.runs.artifacts import CODES

BRIEF = "features=pixels", "features.size=8", "bits=8", "method.steps=40", "launcher=serial"


def striped(rows, rng):
    """A noisy grey picture with a bright stripe for each label."""
    pixels = rng.integers(0, 60, (16, 16))
    for row in rows:
        pixels[4 * row : 4 * row + 4] += 180
    return Image.fromarray(pixels.astype(np.uint8))


def test_a_messy_skewed_folder(cli, tmp_path):
    rng, root = np.random.default_rng(0), tmp_path / "my photos"
    kinds = [("L", "PNG"), ("RGBA", "png"), ("CMYK", "JPG"), ("RGB", "jpeg"), ("P", "gif")]
    for number, (name, count) in enumerate({"Café <b>": 30, "=dogs": 15, "猫": 5}.items()):
        (root / name).mkdir(parents=True)
        (root / name / ".DS_Store").write_bytes(b"\0")
        for index in range(count):
            mode, suffix = kinds[index % len(kinds)]
            striped([number], rng).convert(mode).save(root / name / f"é {index}.{suffix}")
    command = (
        "run",
        "-m",
        "dataset=folder",
        f"dataset.path={root}",
        "method=itq,metahash,metahash_plus",
        *BRIEF,
    )
    assert cli(*command).status == 0
    table = mb.load_results()
    assert set(table["dataset"]) == {"my photos"} and table["map"].min() > 0.9

    (root / "猫" / "broken.png").write_bytes(b"no image")
    result = cli(*command)
    assert result.status == 2 and "broken.png" in result.err


def test_multi_label_lists(cli, tmp_path):
    rng = np.random.default_rng(0)
    lines = []
    for index in range(120):
        labels = np.unique(rng.integers(4, size=2))
        striped(labels, rng).save(tmp_path / f"{index}.png")
        lines.append(f"{index}.png " + " ".join(str(int(label in labels)) for label in range(4)))
    for name, part in {"train": lines[:70], "database": lines[:100], "test": lines[100:]}.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(part))
    methods = "method=csq,metahash_plus,greedyhash"
    assert cli("run", "-m", "dataset=lists", f"dataset.path={tmp_path}", methods, *BRIEF).status == 0
    table = mb.load_results()
    assert list(table["status"]) == ["finished", "finished", "skipped"] and table["map"].min() > 0.85


def run(cli, *words):
    result = cli("run", "-m", "launcher=serial", "bits=8", *words)
    assert result.status == 0, result.err
    return " ".join((result.err + result.out).split()), mb.load_results()


def test_an_unreadable_image_is_left_out_named_and_counted(cli, tmp_path):
    rng = np.random.default_rng(0)
    for index in range(120):
        (tmp_path / "photos" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        striped([index % 2], rng).save(tmp_path / "photos" / "ab"[index % 2] / f"{index}.png")
    (tmp_path / "photos/a/page.jpg").write_text("<html>")
    (tmp_path / "photos/a/0.png").rename(tmp_path / "photos/0.png")
    said, table = run(
        cli, "dataset=folder", f"dataset.path={tmp_path / 'photos'}", "method=lsh,itq", *BRIEF[:2]
    )
    assert "page.jpg" in said and "Unreadable images left out: 1." in said
    assert (
        "photos: images, 2 classes ('a', 'b'), ratio 1.021; 96 rows for training (1 without a label)" in said
    )
    assert table["split"].nunique() == 1 and list(table["unreadable_images"]) == [1, 1]


def test_case_16_no_query_finds_itself(cli, tmp_path, home):
    rng, lines = np.random.default_rng(0), []
    for index in range(200):
        Image.fromarray(rng.integers(0, 256, (8, 8), np.uint8)).save(tmp_path / f"{index}.png")
        lines.append(f"{index}.png {index % 10}")
    for name, part in {"train": lines[:100], "database": lines[100:198], "test": lines[180:]}.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(part))
    said, table = run(
        cli, "dataset=lists", f"dataset.path={tmp_path}", "method=lsh", "protocol.k=5", *BRIEF[:2]
    )
    assert "Queries also in the database: 18; none finds itself." in said and table["map"][0] < 0.35
    assert json.loads(cli("score", next(home.rglob(CODES)), "--json").out)["map"] == table["map"][0]


@pytest.mark.parametrize("truth", ["label", "euclidean"])
def test_queries_that_are_the_gallery_are_scored_one_against_the_rest(cli, tmp_path, home, truth):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 12)).astype(np.float32), np.arange(40) % 3
    np.savez(path := tmp_path / "a.npz", query_x=x, query_y=y, gallery_x=x, gallery_y=y)
    words = f"protocol.truth={truth}", "protocol.neighbours=4", "protocol.k=10"
    _, table = run(cli, "dataset=npz", f"dataset.path={path}", "method=lsh", *words)
    codes, aps = np.unpackbits(np.load(next(home.rglob(CODES)))["queries"], axis=1), []
    for row in range(40):
        gaps = np.linalg.norm(x - x[row], axis=1)
        relevant = y == y[row] if truth == "label" else gaps <= np.sort(gaps)[4]
        others = np.arange(40) != row
        aps.append(mb.evaluate(codes[[row]], [True], codes[others], relevant[others], k=10).map)
    assert table["map"][0] == pytest.approx(np.mean(aps))


def test_case_23_queries_without_a_label(cli, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.random((300, 4)) < 0.3
    y[np.arange(300), np.arange(300) % 4] = True
    y[::5] = False
    x = y @ rng.normal(size=(4, 16)) + 0.3 * rng.normal(size=(300, 16))
    np.savez(path := tmp_path / "a.npz", x_train=x[:250], y_train=y[:250], x_test=x[250:], y_test=y[250:])
    said, table = run(cli, "dataset=npz", f"dataset.path={path}", "method=itq", "protocol=default,mirflickr")
    assert (
        "Queries without a label: 10; they are left out, and protocol.unmatched=zero scores them 0." in said
    )
    assert "Queries without a label: 10; they score 0." in said
    scores = table.set_index("protocol")["map"]
    assert scores["mirflickr"] == pytest.approx(0.8 * scores["default"])


def test_case_24_no_labels_at_all(cli, tmp_path):
    np.save(path := tmp_path / "vectors.npy", np.random.default_rng(0).normal(size=(400, 10)))
    said, table = run(
        cli, "dataset=npy", f"dataset.path={path}", "method=itq,sdh", "protocol.truth=label,euclidean"
    )
    assert "no labels" in said and set(table["truth"]) == {"euclidean"}
    assert dict(zip(table["method"], table["status"], strict=True)) == {"itq": "finished", "sdh": "skipped"}
    assert table["map"].min() > 0.3  # chance is 0.16


def test_case_24_classes_that_training_lacks(cli, tmp_path):
    y = np.repeat([0, 1, 0, 2, 3, 0, 2, 3], 30)
    x = 5 * np.eye(12)[y] + np.random.default_rng(0).normal(size=(240, 12))
    np.savez(
        path := tmp_path / "a.npz", x=x, y=y, split=np.repeat(["train", "gallery", "query"], [60, 90, 90])
    )
    said, table = run(cli, "dataset=npz", f"dataset.path={path}", "method=sdh")
    assert "2 of them not in training" in said
    assert table["map"][0] == pytest.approx((table["map_seen"][0] + 2 * table["map_unseen"][0]) / 3)


def test_methods_get_the_trusted_and_the_unlabelled_rows(cli, tmp_path):
    (plugin := tmp_path / "my_spy.py").write_text(
        "import metahash_bench as mb\n"
        "@mb.register('spy')\n"
        "class Spy(mb.Hasher):\n"
        "    supervised = True\n"
        "    def learn(self, data):\n"
        "        assert set(data.x[data.meta, 0]) == set(range(12)), 'meta'\n"
        "        assert list(data.unlabelled[:, 0]) == list(range(150, 200)), 'unlabelled'\n"
        "    def encode(self, x):\n"
        "        return x[:, 1:9]\n"
    )
    x, rows = np.random.default_rng(0).normal(size=(200, 9)), np.arange(200)
    x[:, 0] = rows
    np.savez(path := tmp_path / "a.npz", x=x, y=np.where(rows < 150, rows % 3, -1), trusted=rows < 12)
    _, table = run(
        cli, "dataset=npz", f"dataset.path={path}", f"plugins={plugin}", "method=spy", "imbalance=1,4"
    )
    assert table["meta_trusted"].all() and list(table["unlabelled_in_database"]) == [50, 50]
