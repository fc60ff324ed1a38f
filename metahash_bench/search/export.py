"""An index as files that need only onnxruntime, faiss and NumPy."""

import json
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from metahash_bench.errors import InputError
from metahash_bench.search.encoder import Encoder
from metahash_bench.search.hamming import HammingIndex
from metahash_bench.search.quantized import QuantizedIndex
from metahash_bench.search.snapshot import Snapshot

ROWS_AT_ONCE = 2**14


def export(snapshot: Snapshot, encoder: Encoder, folder: Path) -> None:
    """The folder appears whole or not at all."""
    if not all(map(find_spec, ("onnx", "onnxscript"))):
        raise InputError("export needs an extra: pip install '.[onnx]'")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists; an export needs a new or empty folder")
    if not len(snapshot.catalogue):
        raise InputError(f"the index {snapshot.folder} is empty; add images or vectors to it")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        (made := Path(scratch, "export")).mkdir()
        _write(snapshot, encoder, made)
        for path in made.iterdir() if folder.exists() else [made]:
            shutil.move(path, folder)


def _write(snapshot: Snapshot, encoder: Encoder, folder: Path) -> None:
    import faiss

    from metahash_bench.search.graphs import encoder_graph

    header, catalogue, rows = snapshot.header, snapshot.catalogue, np.arange(len(snapshot.catalogue))
    scan: Any = (
        QuantizedIndex(encoder.hasher, catalogue.codes) if header.by_value else HammingIndex(catalogue.codes)
    )
    sample = snapshot.features(rows[:: len(rows) // 256 + 1]).astype(np.float32)
    graph = encoder_graph(encoder, sample, 0 if header.by_value else scan.width)
    (folder / "encoder.onnx").write_bytes(graph.SerializeToString())
    (faiss.serialize_index if header.by_value else faiss.serialize_index_binary)(scan.faiss).tofile(
        folder / "codes.faiss"
    )
    with (folder / "features.npy").open("wb") as file:
        layout = {"descr": "<f2", "fortran_order": False, "shape": (len(rows), header.feature_width)}
        np.lib.format.write_array_header_1_0(file, layout)
        file.writelines(
            snapshot.features(some).data
            for some in np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE))
        )
    ids = [id or path for id, path in zip(catalogue.ids.all(), catalogue.paths.all(), strict=True)]
    (folder / "ids.json").write_text(json.dumps(ids))
    settings: dict[str, Any] = {
        "binary": not header.by_value,
        "rerank": header.rerank,
        "candidates": header.candidates(10),
    }
    settings |= {"distance": header.distance, "cost_per_bit": header.cost_per_bit}
    (folder / "search.json").write_text(json.dumps(settings, indent=2))
