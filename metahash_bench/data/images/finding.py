"""Find the images in a folder among everything else that real folders hold."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from metahash_bench.errors import InputError

_READABLE = {"jpg", "jpeg", "jpe", "jfif", "png", "bmp", "gif", "tif", "tiff", "webp", "avif", "jp2", "j2k"}
_READABLE |= {"ppm", "pgm", "pbm", "pnm"}
_UNREADABLE = {"heic", "heif", "hif", "jxl", "psd", "svg", "eps", "tga", "exr", "hdr", "dcm", "dds", "pcx"}
_UNREADABLE |= {"raw", "dng", "cr2", "cr3", "nef", "arw", "orf", "raf", "rw2"}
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
    _, dot, extension = entry.name.lower().rpartition(".")
    return bool(dot) and (extension in _READABLE or extension in _UNREADABLE) and not entry.is_dir()


def walk_images(folder: str | Path, _above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Image paths at any depth. They are strings because building 60,000 Path objects is slow."""
    real = Path(folder).resolve()
    if real in _above:  # a link back to a folder that is being read
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from walk_images(entry.path, (*_above, real))
        elif is_image(entry):
            if entry.name.lower().rpartition(".")[2] in _UNREADABLE:
                raise InputError(
                    f"cannot read the format of {entry.path}; convert such files to JPEG or PNG, "
                    "or move them out of the folder"
                )
            yield entry.path
