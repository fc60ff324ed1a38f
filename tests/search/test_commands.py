import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import metahash_bench as mb
from metahash_bench import hasher
from metahash_bench.cli.main import main

LSH = ("--method", "lsh", "--bits", "21", "--features", "pixels")


@pytest.fixture
def command(capsys):
    def run(*argv):
        status = main([str(part) for part in argv])
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return run


def test_build_repeat_add_and_prune(command, folder, photos, draw, tmp_path):
    built = command("index", folder, photos, *LSH)
    assert (
        built.out
        == f"30 new, 0 refreshed, 0 unchanged\n{folder} holds 30 images as 21-bit lsh codes of pixels\n"
    )
    assert command("index", folder, photos, *LSH).out.startswith("0 new, 0 refreshed, 30 unchanged")
    extra = draw(tmp_path / "extra.png", "red", 50)
    assert "holds 31 images" in command("index", folder, extra).out
    extra.unlink()
    assert command("index", folder, "--prune").out.startswith("1 removed")


def test_the_default_method_learns_the_classes(command, folder, photos, draw, tmp_path, monkeypatch):
    create = hasher.create
    monkeypatch.setattr(hasher, "create", lambda name, **params: create(name, **params | {"steps": 60}))
    assert "256-bit metahash_plus" in command("index", folder, photos, "--features", "pixels").out
    assert command("index", folder, photos, "--features", "pixels").status == 0
    matches = mb.ImageIndex(folder).search(draw(tmp_path / "query.png", "blue", 50))
    assert {match.path.parent.name for match in matches} == {"blue"}


def test_from_a_saved_hasher(command, index, photos, tmp_path):
    index.hasher.save(tmp_path / "saved")
    argv = ("index", tmp_path / "new", photos, "--hasher", tmp_path / "saved", "--features", "pixels")
    assert command(*argv, "--size", 8).status == command(*argv, "--size", 8).status == 0
    assert mb.ImageIndex(tmp_path / "new").search(photos / "red/0.png") == index.search(
        photos / "red/0.png", rerank=True
    )
    mb.create("lsh", bits=21).fit(np.eye(192)).save(tmp_path / "saved")
    assert "another hasher" in command(*argv).err


def test_from_a_run(command, index, photos, tmp_path, monkeypatch):
    runs = SimpleNamespace(load_run={"winner": (index.hasher, index.extractor)}.get)
    monkeypatch.setitem(sys.modules, "metahash_bench.runs.artifacts", runs)
    assert command("index", tmp_path / "new", photos, "--run", "winner").status == 0
    assert mb.ImageIndex(tmp_path / "new").search(photos / "red/0.png") == index.search(
        photos / "red/0.png", rerank=True
    )


def test_a_skipped_file_is_named_and_sets_the_status(command, index, folder, photos):
    (photos / "broken.png").write_text("text")
    result = command("index", folder, photos)
    assert (result.status, "broken.png" in result.err, "1 skipped" in result.out) == (1, True, True)


def test_mistakes_get_one_line_and_write_nothing(command, index, folder, photos, tmp_path):
    new, query = tmp_path / "new", photos / "red/0.png"
    for message, argv in {
        "INDEX DATA": ("index", photos),
        "not an index; a new index needs": ("index", photos, new),
        "does not exist": ("index", new, tmp_path / "absent"),
        "another hasher": ("index", folder, photos, "--method", "itq"),
        "other features": ("index", folder, photos, *LSH, "--size", 16),
        "leave the method out": ("index", new, photos / "red", "--method", "csq"),
        "with --train": ("index", new, photos / "red", photos / "blue"),
        "leave out --bits": ("index", new, photos, "--run", "winner", "--bits", 8),
        "unknown method": ("index", new, photos, "--method", "lhs"),
        "--features takes dinov2": ("index", new, photos, "--features", "dino"),
        "is not an index (": ("search", photos, query),
        "k must be": ("search", folder, query, "-k", 0),
        "would replace": ("search", folder, query, "--sheet", photos / "red/1.png"),
        "sheet type": ("search", folder, query, "--sheet", new),
    }.items():
        result = command(*argv)
        assert (result.status, result.err.count("\n"), result.out) == (2, 1, ""), argv
        assert message in result.err
    assert not new.exists()


def test_text_and_json(command, index, folder, photos):
    query = photos / "green/2.png"
    plain = command("search", folder, query, "-k", 3).out
    assert plain.splitlines() == [f"{match.distance}\t{match.path}" for match in index.search(query, 3)]
    assert command("search", folder, query, "-k", 1, "--rerank").out == f"0\t0.0000\t{query}\n"
    found = json.loads(command("search", folder, query, "--json", "--candidates", 12).out)
    expected = index.search(query, rerank=True, candidates=12)
    assert found == [vars(match) | {"path": str(match.path)} for match in expected]


def test_the_contact_sheet_shows_the_matches_in_order(command, index, folder, photos, tmp_path):
    query = photos / "red/0.png"
    index.search(query, 2, rerank=True)[1].path.unlink()
    assert command("search", folder, query, "-k", 15, "--rerank", "--sheet", tmp_path / "s.png").status == 0
    with Image.open(tmp_path / "s.png") as sheet:
        first, deleted, last = (sheet.getpixel(at) for at in [(270, 40), (440, 40), (960, 490)])
    assert first[0] > 140 > last[0]
    assert deleted == (217, 217, 217)


@pytest.mark.parametrize("method", ["lsh", "sdh"])
def test_case_21_unreadable_files_never_stop_an_index(command, folder, photos, method):
    Image.effect_noise((64, 64), 50).save(cut := photos / "red/cut.jpg")
    cut.write_bytes(cut.read_bytes()[:-150])
    (photos / "blue/0-gone.png").symlink_to(photos / "nowhere.png")
    (photos / "green/logo.svg").write_text("<svg/>")
    for summary in (
        "30 new, 0 refreshed, 0 unchanged, 3 skipped",
        "0 new, 0 refreshed, 30 unchanged, 3 skipped",
    ):
        built = command("index", folder, photos, "--method", method, "--features", "pixels")
        assert built.out.startswith(summary)
        assert all(name in built.err for name in ("cut.jpg", "0-gone.png", "logo.svg"))
