"""Configuration files: the user's, and ours, in the package in a wheel or beside it in a checkout."""

from dataclasses import dataclass
from pathlib import Path

from metahash_bench.errors import InputError
from metahash_bench.registry import METHODS, SOURCES

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
REGISTRIES = {"method": METHODS, "dataset": SOURCES}


@dataclass(frozen=True)
class Presets:
    """The options of each group. `folder` is --config-dir; as in Hydra, our files come first."""

    folder: Path | None = None

    def __post_init__(self) -> None:
        if self.folder and not self.folder.is_dir():
            raise InputError(f"--config-dir names {self.folder}, which is not a folder")

    def files(self, group: str) -> dict[str, Path]:
        folders = [root / group for root in (self.folder, CONF) if root]
        return {p.relative_to(f).with_suffix("").as_posix(): p for f in folders for p in f.rglob("*.yaml")}

    def names(self, group: str) -> list[str]:
        return sorted({*self.files(group), *(REGISTRIES[group].names() if group in REGISTRIES else [])})
