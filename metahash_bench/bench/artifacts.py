"""What a run keeps besides its scores, and opening it again."""

import json
import platform
import shutil
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metahash_bench import __version__
from metahash_bench.bench.store import Store, Stored
from metahash_bench.data.features import Extractor
from metahash_bench.digest import PACKAGE
from metahash_bench.errors import InputError
from metahash_bench.hasher import Hasher
from metahash_bench.metrics.packing import pack
from metahash_bench.registry import load

if TYPE_CHECKING:
    from metahash_bench.metrics.scores import Scores

CONFIG, DETAILS, CODES, HASHER = "config.json", "details.json", "codes.npz", "hasher.safetensors"
LIBRARIES = "numpy scipy scikit-learn numba torch torchvision timm pytorch-lightning pillow"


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


def score_metrics(scores: "Scores") -> dict[str, float]:
    names = ("map", "map_strict", "precision_at_k", "recall_at_k", "left_out", "distinct_codes", "collapsed")
    return {name: float(value) for name in names if (value := getattr(scores, name)) is not None}


def write_scored(
    folder: Path, scores: "Scores", query_codes: np.ndarray, db_codes: np.ndarray, details: dict[str, Any]
) -> None:
    curves = {
        "radius_precision": scores.radius_precision.tolist(),
        "radius_recall": scores.radius_recall.tolist(),
    }
    (folder / DETAILS).write_text(json.dumps(curves | details))
    bits = np.shape(query_codes)[1]
    np.savez(folder / CODES, queries=pack(query_codes), database=pack(db_codes), bits=bits, ap=scores.ap)


def read_json(store: Store, run_id: str, name: str) -> Any:
    with store.artifact(run_id, name) as path:
        return json.loads(path.read_bytes())


def find_run(store: Store, run: str) -> Stored:
    """A finished run by its id, the start of its id, or its name."""
    finished = [r for name in store.experiments() for r in store.runs(name) if "map" in r.metrics]
    matches = [r for r in finished if r.status == "finished" and (r.name == run or r.run_id.startswith(run))]
    if not matches:
        raise InputError(f"no finished run has the id or name {run!r}; results.csv lists the ids as run_id")
    if len({r.identity for r in matches}) > 1:
        ids = ", ".join(r.run_id for r in matches[:5])
        raise InputError(f"{len(matches)} runs match {run!r}; give an id, such as {ids}")
    return matches[0]


def load_run(run: str) -> tuple[Hasher, Extractor | None]:
    """A run's hasher and the extractor that feeds it, which is None if it takes images itself."""
    store = Store()
    found = find_run(store, run)
    if found.tags.get("kind") == "external":
        raise InputError(f"the run {run!r} holds codes made elsewhere, and no hasher")
    config = read_json(store, found.run_id, CONFIG)
    with store.artifact(found.run_id, HASHER) as path:
        return load(path), None if config["finetune"] else Extractor(**config["features"])
