import os
import pickle
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from metahash_bench.data.images import decoding, fingerprints
from metahash_bench.data.images.collection import ArrayImages, FileImages
from metahash_bench.data.images.decoding import read_image
from metahash_bench.data.images.finding import walk_images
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


def turned_exif():
    """Orientation 6, and the text "72" where a fraction belongs."""
    tags = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)


@pytest.mark.parametrize(("name", "options"), [("a.jpg", {}), ("a.png", {"icc_profile": bytes(1_500_000)})])
def test_case_22_bad_metadata_leaves_the_pixels_readable(tmp_path, name, options):
    upright = np.zeros((32, 16, 3), np.uint8)
    upright[:16] = 255
    Image.fromarray(np.rot90(upright)).save(tmp_path / name, exif=turned_exif(), **options)
    assert np.asarray(read_image(tmp_path / name)) == pytest.approx(upright, abs=8)


def test_a_png_whose_comment_fails_its_checksum(tmp_path):
    ORANGE.save(path := tmp_path / "a.png")
    content = path.read_bytes()
    path.write_bytes(content[:33] + b"\0\0\0\3tEXta\0b0000" + content[33:])
    assert read_image(path).getpixel((0, 0)) == (200, 50, 10)


def test_what_phones_and_scrapers_leave(tmp_path):
    large = ORANGE.resize((64, 48))
    pillow_heif.from_pillow(large).save(tmp_path / "IMG_1.HEIC")
    (tmp_path / "b.jxl").write_bytes(imagecodecs.jpegxl_encode(np.asarray(large)))
    for name, kind in {"c3f9": "JPEG", "d.jpg?w=300": "WEBP", "e.php": "PNG", "f.jpg": "AVIF"}.items():
        large.save(tmp_path / name, kind)
    (tmp_path / "index.html").write_text("<html>")
    colours = [read_image(path).getpixel((5, 5)) for path in walk_images(tmp_path)]
    assert np.array(colours) == pytest.approx(np.tile([200, 50, 10], (6, 1)), abs=6)


def test_a_raw_photograph(tmp_path):
    mosaic = np.tile(np.repeat(np.array([500, 30000], np.uint16), 48), (64, 1))
    tags = {262: 32803, 33421: (2, 2), 33422: bytes([0, 1, 1, 2]), 50706: bytes([1, 4, 0, 0]), 50708: "test"}
    Image.fromarray(mosaic).save(tmp_path / "a.dng", "TIFF", tiffinfo=tags)
    content = (tmp_path / "a.dng").read_bytes()
    grey, sensor = (struct.pack("<HHIH", 262, 3, 1, kind) for kind in (1, 32803))
    (tmp_path / "a.dng").write_bytes(content.replace(grey, sensor))
    image = read_image(tmp_path / "a.dng")
    assert image.size == (96, 64) and max(image.getpixel((20, 20))) < 100 < min(image.getpixel((70, 20)))
