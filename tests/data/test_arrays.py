import io
import pickle
from zipfile import ZipFile

import h5py
import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from metahash_bench.data import matrix
from metahash_bench.data.sources import load_dataset
from metahash_bench.data.sources.common import array_reader
from metahash_bench.errors import InputError

X = np.arange(12.0).reshape(4, 3)
Y = np.array([0, 1, 1, 0])
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), np.uint8)


@pytest.fixture
def load(tmp_path):
    def save_and_load(**arrays):
        np.savez_compressed(tmp_path / "mine.npz", **arrays)
        return load_dataset("npz", path=tmp_path / "mine.npz")

    return save_and_load


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (Y * 7 + 3, ["3", "10"]),
        (Y[:, None].astype(float), ["0", "1"]),
        (2 * Y - 1, ["-1", "1"]),
        (np.eye(2)[Y], ["0", "1"]),
        (np.array(["café", "dog", "dog ", "cafe\u0301"]), ["café", "dog"]),
        (np.array([b"cat", b"dog"])[Y], ["cat", "dog"]),
    ],
)
def test_labels_become_class_numbers(load, labels, names):
    dataset = load(features=X, labels=labels)
    assert (dataset.name, dataset.class_names, dataset.test) == ("mine", names, None)
    assert dataset.labels.tolist() == Y.tolist()
    assert np.array_equal(dataset.features, X)


def test_multi_hot_labels_with_names(load):
    dataset = load(x=X, y=[[1, 1], [0, 1], [1, 0], [0, 0]], class_names=["sea", "sky"])
    assert dataset.labels.dtype == bool
    assert dataset.labels.tolist() == [[1, 1], [0, 1], [1, 0], [0, 0]]
    assert dataset.class_names == ["sea", "sky"]


def test_parts_under_the_usual_names(load):
    dataset = load(X_test=X[3:], y_test=Y[3:], X_train=X[:3], y_train=Y[:3])
    assert dataset.test.tolist() == [3]
    assert np.array_equal(dataset.features, X)
    assert load(train_features=X[:3], train_labels=Y[:3], val_x=X[3:], val_y=Y[3:]).digest == dataset.digest
    fixed = load(x=X[:2], y=Y[:2], db_x=X[2:3], db_y=Y[2:3], query_x=X[3:], query_y=Y[3:])
    assert [rows.tolist() for rows in (fixed.train, fixed.database, fixed.test)] == [[0, 1], [2], [3]]


@pytest.mark.parametrize(
    "images",
    [PIXELS, PIXELS.transpose(0, 3, 1, 2), PIXELS / 255, PIXELS.astype(int), PIXELS.astype(np.uint16) * 257],
)
def test_images_in_the_usual_layouts(load, images):
    assert np.array_equal(load(images=images, labels=Y).images.pixels(range(4), 8), PIXELS)


def test_unused_arrays_are_reported_and_never_opened(load):
    with pytest.warns(UserWarning, match="not used: notes"):
        assert load(x=X, y=Y, notes=np.array([{}])).features.shape == (4, 3)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": X, "b": Y}, "holds a, b; it needs x and y"),
        ({"x": X, "kinds": Y}, "name the labels as dataset.labels=KEY"),
        ({"x": X, "y": [0, 1, -100, 1]}, "give unlabelled rows -1"),
        ({"x": X, "features": X, "y": Y}, "both 'x' and 'features'"),
        ({"x": X, "y": Y[:2]}, r"'x' has shape \(4, 3\) but 'y' has shape \(2,\)"),
        ({"x": X, "y": Y, "x_test": X[:, :2], "y_test": Y}, r"'x_test' has shape \(4, 2\)"),
        ({"x": X[:0], "y": Y[:0]}, "no rows"),
        ({"x": X.astype(str), "y": Y}, "give numbers"),
        ({"x": np.where(X == 7, np.nan, X), "y": Y}, "NaN or infinite.*row 2"),
        ({"x": X, "y": Y.astype(object)}, "pickled"),
        ({"x": X, "y": Y / 2}, "0.5, which is not a whole number"),
        ({"x": X, "y": np.eye(2)[Y] * 0.9}, "use 0 and 1"),
        ({"x": X, "y": Y * 0}, "only one class"),
        ({"x": X, "y": Y + 1, "classes": ["a", "b"]}, "2 class names stand for 0 to 1"),
        ({"x": PIXELS - 128.0, "y": Y}, "pixels from 0 to 1"),
        ({"x": PIXELS, "y": Y, "x_test": PIXELS / 255, "y_test": Y}, "unlike the training images"),
    ],
)
def test_wrong_arrays_name_the_cause(load, arrays, message):
    with pytest.raises(InputError, match=message):
        load(**arrays)


def test_sizes_are_checked_before_reading(tmp_path, load, monkeypatch):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**12, 3)}
    )
    with ZipFile(tmp_path / "cut.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
        archive.writestr("y.npy", header.getvalue())
    with pytest.raises(InputError, match="claims the shape"):
        load_dataset("npz", path=tmp_path / "cut.npz")
    monkeypatch.setattr(array_reader, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="the limit is"):
        load(x=X, y=Y)


@pytest.mark.parametrize(
    "y", [[0, 1, -1, 1], [0, 1, np.nan, 1], ["a", "b", " ", "b"], [[1, 0], [0, 1], [0, 0], [0, 1]]]
)
def test_rows_without_a_label(load, y):
    assert load(x=X, y=y).labels.tolist() == [0, 1, -1, 1]


@pytest.mark.parametrize("marks", [[False, True, False, True], [1, 3]])
def test_trusted_rows_as_a_mask_or_as_numbers(load, marks):
    assert load(x=X, y=Y, trusted=marks).trusted.tolist() == [1, 3]


def test_other_words_for_the_keys(tmp_path):
    np.savez(path := tmp_path / "a.npz", clip_train=X, clip_test=X[:1], x=X, kind_train=Y, kind_test=Y[:1])
    with pytest.warns(UserWarning, match="not used: x"):
        assert load_dataset("npz", path=path, data="clip", labels="kind").test.tolist() == [4]


def test_ann_benchmarks_layout(tmp_path):
    with h5py.File(tmp_path / "glove.hdf5", "w") as file:
        file.attrs["distance"] = "angular"
        file.update({"train": X[:3], "test": X[3:], "neighbors": [[2, 1]], "distances": [[0.1, 0.2]]})
    dataset = load_dataset("hdf5", path=tmp_path / "glove.hdf5")
    assert (dataset.class_names, dataset.test.tolist()) == ([], [3])
    assert dataset.features == pytest.approx(X / np.linalg.norm(X, axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.pkl", lambda path: path.write_bytes(pickle.dumps(X)), "pickle.*unsupported"),
        ("a.fvecs", lambda path: path.write_bytes(b"\3\0\0\0" + bytes(12)), "unsupported"),
        ("a.mat", lambda path: path.write_text("# Created by Octave 8"), "unsupported"),
        ("a.pt", lambda path: torch.save({"x": torch.nn.Linear(2, 2)}, path), "Python objects.*unsupported"),
        ("a.npz", lambda path: path.write_bytes(b"PK\3\4" + bytes(30)), "damaged"),
    ],
)
def test_unsupported_is_told_from_damaged(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message) as error:
        load_dataset("arrays", path=tmp_path / name)
    assert ("is damaged" in str(error.value)) == (message == "damaged")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("x.npy", np.save),
        ("x.npz", lambda path, x: np.savez(path, x=x)),
        ("x.npz", lambda path, x: np.savez_compressed(path, x_train=x[:30], x_test=x[30:].astype(float))),
        ("x.safetensors", lambda path, x: save_file({"x": x}, path)),
        ("x.h5", lambda path, x: h5py.File(path, "w").create_dataset("x", data=x).file.close()),
    ],
)
def test_large_matrices_stay_on_disk(tmp_path, monkeypatch, name, write):
    monkeypatch.setattr(matrix, "IN_MEMORY_BYTES", 100)
    monkeypatch.setattr(matrix, "BLOCK_VALUES", 20)
    write(tmp_path / name, x := np.random.default_rng(0).random((50, 6), np.float32))
    features = load_dataset("arrays", path=tmp_path / name).features
    assert matrix.mapping(features) is not None
    assert np.array_equal(matrix.take_rows(features, np.arange(50)[::-1]), x[::-1])
