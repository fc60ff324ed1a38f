"""An image's orientation, and its file without the metadata that keeps a decoder from opening it."""

from collections.abc import Iterator
from contextlib import suppress

from PIL import ExifTags, Image

_TURNS = dict(zip((2, 4, 8, 3, 6, 5, 7), Image.Transpose, strict=True))
_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8"
_PNG_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


def upright(image: Image.Image) -> Image.Image:
    """Unlike Pillow's own function this writes no tag back, which a single malformed one would prevent."""
    with suppress(Exception):  # the parser of tags raises many unrelated types
        return image.transpose(_TURNS[image.getexif()[ExifTags.Base.Orientation]])
    return image


def stripped(content: bytes) -> Iterator[bytes]:
    """A PNG or JPEG file with only its EXIF data left, and then without that too."""
    pieces = list(_png(content) if content.startswith(_PNG) else _jpeg(content))
    for kept in (("pixels", "exif"), ("pixels",)) if pieces else ():
        yield b"".join(piece for kind, piece in pieces if kind in kept)


def _png(content: bytes) -> Iterator[tuple[str, bytes]]:
    yield "pixels", _PNG
    start = len(_PNG)
    while start < len(content):
        kind, end = content[start + 4 : start + 8], start + 12 + int.from_bytes(content[start : start + 4])
        yield "pixels" if kind in _PNG_PIXELS else "exif" if kind == b"eXIf" else "other", content[start:end]
        start = end


def _jpeg(content: bytes) -> Iterator[tuple[str, bytes]]:
    if not content.startswith(_JPEG):
        return
    yield "pixels", _JPEG
    start = len(_JPEG)
    while start + 4 < len(content) and content[start] == 0xFF and (marker := content[start + 1]) != 0xDA:
        piece = content[start : start + 2 + int.from_bytes(content[start + 2 : start + 4])]
        is_note = marker >= 0xE0 and marker != 0xEE  # Adobe's segment says how the colours are stored
        yield "exif" if piece[4:8] == b"Exif" else "other" if is_note else "pixels", piece
        start += len(piece)
    yield "pixels", content[start:]
