"""From an image file to 8-bit RGB pixels."""

import io
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from metahash_bench.data.images.metadata import stripped, upright
from metahash_bench.errors import InputError

MAX_PIXELS = 120_000_000
RAW = {"dng", "cr2", "cr3", "nef", "arw", "orf", "raf", "rw2", "pef", "srw"}
UNSUPPORTED = {"svg", "eps", "exr", "hdr", "dcm", "raw"}

# Named one by one because Pillow hands some other formats (EPS) to an external program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "PPM", "WEBP", "JPEG2000", "AVIF", "HEIF", "PSD", "QOI")
_ONLY_BY_EXTENSION = {"ICO", "TGA", "PCX", "DDS"}  # other files can pass for these
_JPEG_XL = (b"\xff\x0a", b"\0\0\0\x0cJXL ")

# MAX_PIXELS takes the place of Pillow's warning, which starts below a phone's largest photographs.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module="PIL")  # about malformed metadata


def read_image(path: str | Path, side: int | None = None, content: bytes | None = None) -> Image.Image:
    """An upright RGB image, from the file or from its `content`.

    With `side`, a JPEG is decoded at a reduced scale of at least twice that.
    """
    extension = str(path).rpartition(".")[2].lower()
    try:
        if extension in UNSUPPORTED:
            raise ValueError("its format is not supported; convert it to JPEG or PNG")
        with Path(path).open("rb") if content is None else io.BytesIO(content) as file:
            return to_rgb(_decoded(file, extension, side))
    except MemoryError:
        raise
    except Image.UnidentifiedImageError as error:
        raise InputError(f"cannot read the image {path}: it is damaged or not an image") from error
    except Exception as error:  # decoders raise many unrelated types on a damaged file
        raise InputError(
            f"cannot read the image {path}: {getattr(error, 'strerror', None) or error}"
        ) from error


def looks_like_image(path: str) -> bool:
    with suppress(Exception), Image.open(path, formats=_formats()):
        return True
    return False


@cache
def _formats() -> tuple[str, ...]:
    from pillow_heif import register_heif_opener

    register_heif_opener(thumbnails=False)
    return _FORMATS


def _decoded(file: BinaryIO, extension: str, side: int | None) -> Image.Image:
    if extension in RAW:
        import rawpy

        with rawpy.imread(file) as raw:
            _check_size(raw.sizes.width, raw.sizes.height)
            return Image.fromarray(raw.postprocess(use_camera_wb=True))
    signature = file.read(8)
    file.seek(0)
    if signature.startswith(_JPEG_XL):
        from imagecodecs import jpegxl_decode

        pixels = jpegxl_decode(file.read(), 0)
        _check_size(*pixels.shape[1::-1])
        scale = 255 if pixels.dtype.kind == "f" else 255 / np.iinfo(pixels.dtype).max
        return Image.fromarray(np.rint(pixels * np.float32(scale)).clip(0, 255).astype(np.uint8))
    try:
        return _opened(file, extension, side)
    except Exception:
        file.seek(0)
        for content in stripped(file.read()):
            with suppress(Exception):
                return _opened(io.BytesIO(content), extension, side)
        raise


def _opened(file: BinaryIO, extension: str, side: int | None) -> Image.Image:
    image = Image.open(file, formats=[*_formats(), *{extension.upper()} & _ONLY_BY_EXTENSION])
    _check_size(*image.size)
    if side:
        image.draft(None, (2 * side, 2 * side))
    image.load()
    return upright(image)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} × {height} is over the limit of {MAX_PIXELS:,} pixels")


def to_rgb(image: Image.Image) -> Image.Image:
    """Scale deep samples to 8 bits, and show white through transparent parts."""
    if image.mode.startswith(("I", "F")):
        white = 1 if image.mode == "F" else 65535
        samples = np.asarray(image, dtype=np.float32)
        if not 0 <= samples.min() <= samples.max() <= white:
            raise ValueError(f"its samples lie outside 0 to {white}")
        image = Image.fromarray(np.rint(samples * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def square(image: Image.Image, side: int) -> np.ndarray:
    """The largest central square, resized bicubically, as uint8 (side, side, 3)."""
    width, height = image.size
    shorter = min(width, height)
    left, top = (width - shorter) // 2, (height - shorter) // 2
    box = (left, top, left + shorter, top + shorter)
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC, box, reducing_gap=3.0))
