import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import metahash_bench as mb
from metahash_bench.data.features import Extractor
from metahash_bench.search import adding, snapshot
from metahash_bench.search.encoder import Encoder
from metahash_bench.storage import save_arrays


def finds(folder, file):
    """Search by pixels, so that the hasher, the code and the stored features all take part."""
    with Image.open(file) as image:
        (match,) = mb.ImageIndex(folder).search(image, 1, rerank=True)
    return (match.path, match.distance, match.feature_distance) == (file, 0, 0)


def test_moved_alone(index, folder, photos, tmp_path, draw):
    draw(tmp_path / "other/photos/red/1.png", "blue", 5)  # same place beside the index, another picture
    moved = folder.rename(tmp_path / "other/index")
    assert finds(moved, photos / "red/1.png")
    assert mb.ImageIndex(moved).add(photos).unchanged == 30


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_moved_with_its_images(index, tmp_path, draw, move):
    new = tmp_path / "far/away"
    move(tmp_path / "work", new)
    assert finds(new / "index", new / "photos/red/1.png")
    draw(new / "photos/extra.png", "red", 40)
    assert mb.ImageIndex(new / "index").add(new / "photos") == adding.Added(1, 0, 30, [])
    again = new.rename(tmp_path / "again")
    assert finds(again / "index", again / "photos/extra.png")
    assert mb.ImageIndex(again / "index").prune() == 0


def test_creating_overwrites_nothing(index, folder, photos, tmp_path):
    for target, message in [
        (folder, "already holds"),
        (photos, "new or empty"),
        (photos / "red/0.png", "new"),
    ]:
        with pytest.raises(mb.InputError, match=message):
            mb.ImageIndex.create(target, index.hasher, index.extractor)
    assert finds(folder, photos / "red/0.png")
    (tmp_path / "empty").mkdir()
    assert len(mb.ImageIndex.create(tmp_path / "empty", index.hasher, index.extractor)) == 0


def test_a_crash_before_the_commit_leaves_the_old_index(index, folder, photos, draw, monkeypatch):
    lost = draw(photos / "a.png", "red", 30)
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "save_arrays", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            index.add(lost)
    assert len(mb.ImageIndex(folder)) == 30
    index.add(draw(photos / "b.png", "green", 31), lost)
    assert all(finds(folder, photos / name) for name in ("a.png", "b.png", "red/0.png"))
    assert (folder / snapshot.FEATURES).stat().st_size == 32 * 192 * 2


@pytest.mark.parametrize("seconds", [0, 1000])
def test_an_interrupted_add_keeps_its_work(index, folder, tmp_path, draw, monkeypatch, extracted, seconds):
    files = [draw(tmp_path / f"more/{number}.png", "red", 100 + number) for number in range(10)]
    monkeypatch.setattr(adding, "IMAGES_PER_BLOCK", 3)
    monkeypatch.setattr(adding, "SECONDS_PER_COMMIT", seconds)
    features = Encoder.features

    def interrupted(self, images):
        if sum(extracted) == 6:
            assert len(mb.ImageIndex(folder)) == (30 if seconds else 36)  # what a kill would leave
            raise KeyboardInterrupt
        return features(self, images)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Encoder, "features", interrupted)
        index.add(tmp_path / "more")
    assert mb.ImageIndex(folder).add(tmp_path / "more") == adding.Added(4, 0, 6, [])
    assert sum(extracted) == 10
    assert all(finds(folder, file) for file in files)


def test_concurrent_adds_all_arrive_once(index, folder, tmp_path, draw):
    files = [draw(tmp_path / f"more/{number}.png", "blue", 100 + number) for number in range(9)]
    writers = [mb.ImageIndex(folder) for _ in files[1:]]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda writer, file: writer.add(file, files[0]), writers, files[1:]))
    assert len(mb.ImageIndex(folder)) == 39
    assert all(finds(folder, file) for file in files)
    assert len(index.search(files[0], 100, rerank=True)) == 30  # an open index keeps its state


def test_an_index_rebuilt_under_a_writer_is_left_alone(index, folder, photos):
    shutil.rmtree(folder)
    mb.ImageIndex.create(folder, mb.create("lsh", bits=21, seed=1), Extractor("pixels"), train=photos)
    with pytest.raises(mb.InputError, match="replaced by another index"):
        index.add(photos)


def test_a_newer_format_is_refused(index, folder):
    save_arrays(folder / snapshot.TABLE, "index", snapshot.FORMAT_VERSION + 1, {}, {})
    with pytest.raises(mb.InputError, match=f"format version {snapshot.FORMAT_VERSION + 1}.*upgrade"):
        mb.ImageIndex(folder)


DAMAGE = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "flipped": lambda content: content[:-1] + bytes([content[-1] ^ 1]),
}


@pytest.mark.parametrize(
    ("name", "damage"),
    [(name, damage) for name in (snapshot.TABLE, snapshot.HASHER, snapshot.FEATURES) for damage in DAMAGE],
)
def test_damage_is_reported(index, folder, photos, name, damage):
    (folder / name).write_bytes(DAMAGE[damage]((folder / name).read_bytes()))
    with pytest.raises(mb.InputError, match="damaged") as raised:
        finds(folder, photos / "red/0.png")
    assert name in str(raised.value)


@pytest.mark.parametrize("damage", [*DAMAGE.values(), lambda content: b"\xff" * len(content)])
def test_the_printed_remedy_mends_damaged_features(cli, index, folder, photos, damage):
    search = "search", folder, photos / "red/0.png", "--rerank", "--json"
    before = cli(*search).out
    (folder / snapshot.FEATURES).write_bytes(damage((folder / snapshot.FEATURES).read_bytes()))
    assert (refused := cli(*search)).status == 2
    assert cli(*shlex.split(refused.err.partition("metahash-bench ")[2])).status == 0
    assert cli(*search).out == before


def test_a_path_with_tabs_and_newlines_stays_one_field(cli, index, folder, photos):
    index.add((photos / "red/0.png").rename(photos / "a\tb\nc\x1b.png"))
    index.prune()
    lines = cli("search", folder, photos / "red/1.png", "-k", 30).out.splitlines()
    assert len(lines) == 30 and {line.count("\t") for line in lines} == {1}
    assert any(line.endswith(r"a\tb\nc\x1b.png") for line in lines)


def test_a_plain_search_reads_no_features(index, folder, photos):
    (folder / snapshot.FEATURES).unlink()
    assert mb.ImageIndex(folder).search(photos / "red/0.png") == index.search(photos / "red/0.png")


def test_large_features_stay_finite():
    assert snapshot.as_stored(np.array([1e9, -1e9, 0.5])).tolist() == [65504, -65504, 0.5]
