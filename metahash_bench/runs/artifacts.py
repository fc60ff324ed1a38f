"""The files that a run keeps besides its scores, and opening them again."""

import io
import json
import platform
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from metahash_bench import __version__
from metahash_bench.digest import PACKAGE
from metahash_bench.errors import InputError
from metahash_bench.metrics.packing import pack, unpack
from metahash_bench.runs.columns import is_named
from metahash_bench.runs.tracking import Stored, Tracker
from metahash_bench.spec import Extractor
from metahash_bench.storage import load_arrays, save_arrays

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher

CONFIG, DETAILS = "config.json", "details.json"
CODES, HASHER, FIT = "codes.npz", "hasher.safetensors", "fit.json"
LIBRARIES = "numpy scipy scikit-learn numba torch torchvision timm pytorch-lightning pillow"


@dataclass(frozen=True)
class Fit:
    """What the fit stage leaves, as the files CODES, HASHER and FIT. Any run that holds them is its cache."""

    files: dict[str, bytes]

    @classmethod
    def of(cls, hasher: Hasher, codes: bytes, measures: dict[str, float]) -> Self:
        with tempfile.TemporaryDirectory() as folder:
            hasher.save(path := Path(folder, HASHER))
            notes = {
                "measures": measures,
                "diagnostics": hasher.diagnostics(),
                "by_value": hasher.ranks_by_value,
            }
            return cls({CODES: codes, HASHER: path.read_bytes(), FIT: json.dumps(notes).encode()})

    @classmethod
    def stored(cls, tracker: Tracker, run: Stored) -> Self:
        return cls({name: tracker.read(run, name) for name in (FIT, CODES, HASHER)})

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls({name: array.tobytes() for name, array in load_arrays(path, "fit", 1)[1].items()})

    def save(self, path: Path) -> None:
        arrays = {name: np.frombuffer(data, np.uint8) for name, data in self.files.items()}
        save_arrays(path, "fit", 1, {}, arrays)

    def hasher(self) -> Hasher:
        return _hasher(self.files[HASHER])

    def codes(self) -> tuple[np.ndarray, np.ndarray]:
        arrays = np.load(io.BytesIO(self.files[CODES]))
        return unpack(arrays["queries"], int(arrays["bits"])), unpack(arrays["database"], int(arrays["bits"]))


def codes_file(query_codes: np.ndarray, db_codes: np.ndarray, **more: Any) -> bytes:
    """The content of CODES, in a form that `metahash-bench score` reads."""
    arrays = {"queries": pack(query_codes), "database": pack(db_codes), "bits": query_codes.shape[1]}
    arrays |= {name: value for name, value in more.items() if value is not None}
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


@cache
def provenance() -> dict[str, str]:
    """The library versions, and the commit if the package runs from a checkout."""
    versions = " ".join(f"{name}=={metadata.version(name)}" for name in LIBRARIES.split())
    tags = {"versions": f"metahash-bench=={__version__} python=={platform.python_version()} {versions}"}
    if (PACKAGE.parent / ".git").exists() and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        commit = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True).stdout
        tags["mlflow.source.git.commit"] = commit.strip()
    return tags


def find_run(tracker: Tracker, run: str) -> Stored:
    """A run of one of our methods, by its id, the start of its id, or its name."""
    runs = [r for name in tracker.experiments() for r in tracker.runs(name) if "method" in r.params]
    runs = [r for r in runs if r.status != "unfinished"]
    matches = [r for r in runs if r.name == run or r.run_id.startswith(run)]
    matches = matches or [r for r in runs if is_named(r.name, run)]
    if not matches:
        raise InputError(f"no run has the id or name {run!r}; results.csv lists the ids as run_id")
    if len({r.identity for r in matches}) > 1:
        ids = ", ".join(r.run_id for r in matches[:5])
        raise InputError(f"{len(matches)} runs match {run!r}; give an id, such as {ids}")
    if matches[0].external:
        raise InputError(f"the run {run!r} holds codes made elsewhere, and neither settings nor a hasher")
    return min(matches, key=lambda r: r.status != "finished")


def load_run(run: str) -> tuple[Hasher, Extractor | None]:
    """A run's hasher and the extractor that feeds it, which is None if it takes images itself."""
    tracker = Tracker()
    if (found := find_run(tracker, run)).status != "finished":
        raise InputError(f"the run {run!r} has no hasher, as it {found.status}: {found.reason}")
    config = json.loads(tracker.read(found, CONFIG))
    return _hasher(tracker.read(found, HASHER)), None if config["finetune"] else Extractor(
        **config["features"]
    )


def _hasher(content: bytes) -> Hasher:
    from metahash_bench.hasher import load

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, HASHER)).write_bytes(content)
        return load(path)
