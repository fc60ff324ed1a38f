"""Find the images in a folder among everything else that real folders hold."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from metahash_bench.data.images.decoding import RAW, UNSUPPORTED, looks_like_image
from metahash_bench.errors import InputError

EXTENSIONS = {"jpg", "jpeg", "jpe", "jfif", "png", "bmp", "gif", "tif", "tiff", "webp", "avif", "jp2", "j2k"}
EXTENSIONS |= {"ppm", "pgm", "pbm", "pnm", "heic", "heif", "hif", "jxl", "psd", "tga", "dds", "pcx", "qoi"}
EXTENSIONS |= {"mpo", "apng", *RAW, *UNSUPPORTED}
# Files that lie beside images in their thousands, or that are unfinished or a thumbnail. They are not opened.
_OTHER = {"txt", "json", "xml", "csv", "npy", "mat", "pt", "xmp", "aae", "mov", "mp4", "thm", "part", "ico"}
_OTHER |= {"db", "tmp", "bak", "crdownload"}
_SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def nfc(text: str) -> str:
    """One spelling for accented names, which macOS stores decomposed."""
    return unicodedata.normalize("NFC", text)


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's visible entries, in the same order on every system."""
    try:
        with os.scandir(folder) as found:
            visible = [e for e in found if not e.name.startswith(".") and e.name not in _SYSTEM_FOLDERS]
    except OSError as error:
        raise InputError(f"cannot list the folder {folder}: {error.strerror}") from error
    return sorted(visible, key=lambda entry: nfc(entry.name))


def is_image(entry: os.DirEntry[str]) -> bool:
    """By its extension or, as a scraper may leave none or a wrong one, by its content."""
    _, dot, extension = entry.name.lower().rpartition(".")
    if dot and extension in EXTENSIONS:
        return not entry.is_dir() and (entry.is_file() or entry.is_symlink())
    return entry.is_file() and extension not in _OTHER and looks_like_image(entry.path)


def walk_images(folder: str | Path, _above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Image paths at any depth. They are strings because building 60,000 Path objects is slow."""
    real = Path(folder).resolve()
    if real in _above:  # a link back to a folder that is being read
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from walk_images(entry.path, (*_above, real))
        elif is_image(entry):
            yield entry.path
