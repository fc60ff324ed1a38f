"""Which source reads a path, for the commands that take nothing but a path."""

from pathlib import Path

from metahash_bench.data.images.finding import entries, walk_images
from metahash_bench.data.sources.common.array_reader import SUFFIXES
from metahash_bench.errors import InputError

_SOURCES = {**dict.fromkeys((".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".xls"), "table"), ".txt": "lists"}
_SOURCES |= dict.fromkeys(SUFFIXES, "arrays")


def source_of(path: Path) -> str:
    """A folder with an image anywhere in it is a `folder`, and so is a single image."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return _SOURCES.get(path.suffix.lower(), "folder")
    if any(walk_images(path)):
        return "folder"
    inside = [*entries(path), *(entries(path / "data") if (path / "data").is_dir() else [])]
    found = {_SOURCES.get(Path(entry).suffix.lower()) for entry in inside}
    return next((source for source in ("arrays", "table") if source in found), "folder")
