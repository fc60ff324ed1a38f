"""From an image file to 8-bit RGB pixels."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from metahash_bench.errors import InputError

MAX_PIXELS = 120_000_000

# Named one by one because Pillow hands some other formats (EPS) to an external program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "PPM", "WEBP", "JPEG2000", "AVIF")

# MAX_PIXELS takes the place of Pillow's warning, which starts below a phone's largest photographs.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_image(path: str | Path, side: int | None = None) -> Image.Image:
    """An upright RGB image. With `side`, a JPEG is decoded at a reduced scale of at least twice that."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{image.width} × {image.height} is over the limit of {MAX_PIXELS:,} pixels")
            if side:
                image.draft(None, (2 * side, 2 * side))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return to_rgb(image)
    except MemoryError:
        raise
    except Image.UnidentifiedImageError as error:
        raise InputError(f"cannot read the image {path}: it is damaged or not an image") from error
    except Exception as error:  # Pillow's decoders raise many unrelated types on a damaged file.
        raise InputError(f"cannot read the image {path}: {error}") from error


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
