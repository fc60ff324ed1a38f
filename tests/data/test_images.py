import os
import pickle

import numpy as np
import pytest
from PIL import Image

from metahash_bench.data.images import decoding, fingerprints
from metahash_bench.data.images.collection import ArrayImages, FileImages
from metahash_bench.data.images.decoding import read_image
from metahash_bench.errors import InputError

ORANGE = Image.new("RGB", (6, 4), (200, 50, 10))


@pytest.mark.parametrize(
    ("name", "image", "options", "expected"),
    [
        ("grey.png", Image.new("L", (6, 4), 70), {}, (70, 70, 70)),
        ("cmyk.jpg", ORANGE.convert("CMYK"), {}, (200, 50, 10)),
        ("half.png", Image.new("RGBA", (6, 4), (0, 0, 0, 128)), {}, (127, 127, 127)),
        ("palette.gif", ORANGE.quantize(), {"transparency": 0}, (255, 255, 255)),
        ("deep.png", Image.fromarray(np.full((4, 6), 25700, np.uint16)), {}, (100, 100, 100)),
        ("deep.pgm", Image.fromarray(np.full((4, 6), 25700, np.uint16)), {}, (100, 100, 100)),
        ("deep.tif", Image.fromarray(np.full((4, 6), 25700, ">u2")), {}, (100, 100, 100)),
        ("float.tif", Image.new("F", (6, 4), 0.2), {}, (51, 51, 51)),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, name, image, options, expected):
    image.save(tmp_path / name, **options)
    assert read_image(tmp_path / name).getpixel((1, 1)) == pytest.approx(expected, abs=1)


def test_exif_rotation_is_applied(tmp_path):
    upright = np.random.default_rng(0).integers(0, 256, (6, 4, 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_image(tmp_path / "a.png"), upright)


def test_a_large_jpeg_is_decoded_small_and_looks_the_same(tmp_path):
    Image.radial_gradient("L").resize((1600, 1200)).save(tmp_path / "a.jpg")
    images = FileImages([tmp_path / "a.jpg"], tmp_path)
    assert images.read(0, 32).size == (200, 150)
    assert np.abs(images.pixels([0], 32)[0].astype(int) - decoding.square(images.read(0), 32)).max() <= 3


def test_an_unreadable_image_is_named(tmp_path):
    Image.radial_gradient("L").save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:900])
    (tmp_path / "page.jpg").write_text("<html>")
    for name in ("cut.jpg", "page.jpg", "absent.jpg"):
        with pytest.raises(InputError, match=name):
            FileImages([tmp_path / "whole.jpg", tmp_path / name], tmp_path).pixels([0, 1], 8)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 60_000])
def test_the_pixel_limit_is_checked_on_the_header(tmp_path, side):
    (tmp_path / "a.pgm").write_text(f"P5 {side} {side} 255\n")
    with pytest.raises(InputError, match=r"a\.pgm.*limit"):
        read_image(tmp_path / "a.pgm")


def test_pixels_are_the_central_square():
    wide = np.zeros((1, 8, 24), np.uint8)
    wide[:, :, 8:16] = np.arange(64).reshape(8, 8)
    assert np.array_equal(ArrayImages(wide).pixels([0], 8)[0, :, :, 1], np.arange(64).reshape(8, 8))


def test_a_selection_keeps_names_and_content_through_pickling():
    array = np.arange(5, dtype=np.uint8).repeat(4).reshape(5, 2, 2)
    chosen = pickle.loads(pickle.dumps(ArrayImages(array).take([4, 1, 3]).take([2, 0])))
    assert [chosen.name(0), chosen.name(1)] == ["#3", "#4"]
    assert chosen.pixels([1, 0], 2)[:, 0, 0, 0].tolist() == [4, 3]
    assert chosen.digest == ArrayImages(array[[3, 4]]).digest != ArrayImages(array[[4, 3]]).digest


def test_only_changed_files_are_fingerprinted_again(tmp_path, monkeypatch):
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path in paths:
        path.write_bytes(b"same")
    monkeypatch.setattr(fingerprints, "SETTLED_NANOSECONDS", 0)
    before = FileImages(paths, tmp_path).row_keys()
    assert before[0] == before[1]

    stat = paths[1].stat()
    while paths[1].stat().st_ctime_ns == stat.st_ctime_ns:
        paths[1].write_bytes(b"edit")
        os.utime(paths[1], ns=(stat.st_atime_ns, stat.st_mtime_ns))
    read, original = [], fingerprints._read
    monkeypatch.setattr(fingerprints, "_read", lambda path: read.append(path) or original(path))
    after = FileImages(paths, tmp_path).row_keys()
    assert (after == before).tolist() == [True, False]
    assert read == [str(paths[1])]
