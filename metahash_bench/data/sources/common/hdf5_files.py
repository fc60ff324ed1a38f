"""HDF5 files, among them MATLAB's from v7.3 on. Links to other files are not followed."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from metahash_bench.data.sources.common.stored import Stored
from metahash_bench.errors import InputError

METRIC = "@distance"  # ann-benchmarks' attribute, offered like an array


def hdf5(path: Path) -> dict[str, Stored]:
    import h5py

    found: dict[str, Stored] = {}

    def visit(name: str, node: Any) -> None:
        if name.startswith("#") or "MATLAB_sparse" in node.parent.attrs:
            return
        if "MATLAB_sparse" in node.attrs:
            found[name] = Stored(
                partial(_read, path, name), 8 * int(node.attrs["MATLAB_sparse"]) * len(node["jc"])
            )
        elif isinstance(node, h5py.Dataset) and not (node.external or node.is_virtual):
            found[name] = Stored(partial(_read, path, name), 0 if _maps(node) else node.nbytes)

    with h5py.File(path, locking=False) as file:
        file.visititems(visit)
        if "distance" in file.attrs:
            found[METRIC] = Stored(partial(np.asarray, file.attrs["distance"]))
    return found


def _maps(node: Any) -> bool:
    return node.dtype.kind in "biuf" and node.chunks is None and node.id.get_offset() is not None


def _read(path: Path, name: str) -> np.ndarray:
    import h5py

    with h5py.File(path, locking=False) as file:
        node = file[name]
        if "MATLAB_class" in node.attrs:
            return _from_matlab(file, node, f"{name!r} in {path}")
        return (
            np.memmap(path, node.dtype, "r", node.id.get_offset(), node.shape)
            if _maps(node)
            else np.asarray(node)
        )


def _from_matlab(file: Any, node: Any, where: str) -> np.ndarray:
    """MATLAB stores its axes in reverse, text as UTF-16 numbers and cells as references."""
    kind = node.attrs["MATLAB_class"]
    if "MATLAB_sparse" in node.attrs:
        from scipy.sparse import csc_array

        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        (matrix := csc_array((node["data"][:], node["ir"][:], node["jc"][:]), shape)).check_format()
        return matrix.toarray()
    if "MATLAB_empty" in node.attrs:
        return np.array([""])
    values = np.asarray(node).T
    if kind == b"char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in values])
    if kind == b"cell":
        return np.array([_from_matlab(file, file[cell], where).item() for cell in values.flat]).reshape(
            values.shape
        )
    if values.dtype.kind not in "biuf" or "MATLAB_object_decode" in node.attrs:
        raise InputError(f"{where} is of an unsupported MATLAB type; save numbers, or text as a cell array")
    return values
