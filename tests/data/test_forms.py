"""One small data set, saved in every form, gives one score. Cases 18 and 19 are among the forms."""

import io
import json

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from PIL import Image
from pyarrow import parquet
from safetensors.numpy import save_file
from scipy.io import savemat

import metahash_bench as mb

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1, 2, 0, 1, 2], [24, 16, 8, 4, 4, 4])
NAMES = np.array(["ant", "bee, wild", "café"])
PIXELS = (RNG.integers(0, 60, (3, 8, 8, 3))[Y] + RNG.integers(0, 190, (60, 8, 8, 3))).astype(np.uint8)
X = PIXELS.reshape(60, -1).astype(np.float32) / 255
PART = np.repeat(["train", "test"], [48, 12])
FILES = [f"{row:02}.png" for row in range(60)]
ARRAYS = {"x_train": X[:48], "y_train": Y[:48], "x_test": X[48:], "y_test": Y[48:]}
SHUFFLED = RNG.permutation(60)


def png(row):
    Image.fromarray(PIXELS[row]).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def images(folder, place=lambda row: "images"):
    for row, name in enumerate(FILES):
        (folder / place(row)).mkdir(parents=True, exist_ok=True)
        (folder / place(row) / name).write_bytes(png(row))


def folders(folder):
    images(folder, lambda row: f"{PART[row]}/{NAMES[Y[row]]}")
    return "folder", folder


def lists(folder):
    images(folder)
    for part in ("train", "test"):
        rows = SHUFFLED[PART[SHUFFLED] == part]
        (folder / f"Bugs_{part}.txt").write_text("".join(f"images/{FILES[r]} {Y[r]}\n" for r in rows))
    return "lists", folder


def csv_for_each_part(folder):
    images(folder)
    table = pd.DataFrame({"filename": FILES, "label": NAMES[Y]}).iloc[SHUFFLED]
    for part in ("train", "test"):
        table[PART[SHUFFLED] == part].to_csv(folder / f"{part}.csv", index=False)
    return "csv", folder


def csv_of_ids(folder):
    images(folder, lambda row: PART[row])
    table = pd.get_dummies(NAMES[Y], dtype=int).assign(id=[name[:2] for name in FILES], split=PART)
    table.to_csv(folder / "all.csv", index=False)
    return "csv", folder / "all.csv"


def csv_from_a_german_excel(folder):
    table = pd.DataFrame(X).add_prefix("f").assign(Label=NAMES[Y], Split=PART)
    table.to_csv(folder / "a.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    return "csv", folder / "a.csv"


def tsv_of_vectors(folder):
    pd.DataFrame({"embedding": X.tolist(), "class": Y, "is_test": PART == "test"}).to_csv(
        folder / "a.tsv", sep="\t"
    )
    return "tsv", folder / "a.tsv"


def parquet_of_vectors(folder):
    table = pd.DataFrame({"vector": list(X), "labels": [[name] for name in NAMES[Y]], "part": PART})
    table.astype({"part": "category"}).to_parquet(folder / "a.parquet")
    return "parquet", folder / "a.parquet"


def hugging_face(folder):
    (folder / "data").mkdir()
    notes = {"huggingface": json.dumps({"info": {"features": {"label": {"names": NAMES.tolist()}}}})}
    shards = {
        "train-00000-of-00002": range(30),
        "train-00001-of-00002": range(30, 48),
        "test-00000-of-00001": range(48, 60),
    }
    for name, rows in shards.items():
        columns = {"img": [{"bytes": png(row), "path": None} for row in rows], "label": Y[rows]}
        parquet.write_table(pa.table(columns, metadata=notes), folder / "data" / f"{name}.parquet")
    return "parquet", folder


def npz_of_images(folder):
    np.savez(folder / "a.npz", images=PIXELS, labels=NAMES[Y], split=PART)
    return "npz", folder / "a.npz"


def npy_files(folder):
    for name, array in ARRAYS.items():
        np.save(folder / name, array)
    return "npy", folder


def mat(folder):
    arrays = {
        "traindata": X[:48],
        "traingnd": Y[:48, None] + 1.0,
        "testdata": X[48:],
        "testgnd": Y[48:, None] + 1.0,
    }
    savemat(folder / "a.mat", arrays, do_compression=True)
    return "mat", folder / "a.mat"


def mat_by_columns(folder):
    savemat(
        folder / "a.mat",
        {"I_tr": X[:48].T, "L_tr": np.eye(3)[Y[:48]].T, "I_te": X[48:].T, "L_te": np.eye(3)[Y[48:]].T},
    )
    return "mat", folder / "a.mat"


def mat_v73(folder):
    with h5py.File(folder / "a.mat", "w", userblock_size=512) as file:

        def put(name, values, kind):
            file.create_dataset(name, data=values.T).attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        names = [
            put(f"#refs#/{i}", np.array([[*map(ord, n)]], np.uint16), "char") for i, n in enumerate(NAMES)
        ]
        for part, rows in {"Train": slice(48), "Test": slice(48, 60)}.items():
            put(f"X{part}", X[rows], "single")
            put(f"Y{part}", np.array([[names[y]] for y in Y[rows]], h5py.ref_dtype), "cell")
    with (folder / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return "mat", folder / "a.mat"


def hdf5(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        for part in ("train", "test"):
            file.create_dataset(f"{part}/features", data=X[part == PART], compression="gzip")
            file[f"{part}/labels"] = NAMES[Y[part == PART]].tolist()
    return "hdf5", folder / "a.h5"


def pt(folder):
    for part in ("train", "test"):
        content = {"features": torch.tensor(X[part == PART], requires_grad=True), "labels": Y[part == PART]}
        torch.save(content, folder / f"{part}.pt")
    return "pt", folder


def safetensors(folder):
    save_file(ARRAYS, folder / "a.safetensors")
    return "safetensors", folder / "a.safetensors"


IMAGES = [folders, lists, csv_for_each_part, csv_of_ids, hugging_face, npz_of_images]
VECTORS = [csv_from_a_german_excel, tsv_of_vectors, parquet_of_vectors, npy_files]
VECTORS += [mat, mat_by_columns, mat_v73, hdf5, pt, safetensors]


@pytest.mark.filterwarnings("error:these")
def test_every_form_gives_the_same_scores(cli, tmp_path):
    for form in IMAGES + VECTORS:
        (tmp_path / form.__name__).mkdir()
        source, path = form(tmp_path / form.__name__)
        words = [f"dataset={source}", f"dataset.path={path}", *["features=pixels"] * (form in IMAGES)]
        result = cli("run", *words, "method=itq", "bits=8", "imbalance=4", "--experiment", form.__name__)
        assert result.status == 0, (form.__name__, result.err)
    table = mb.load_results()
    assert len(table) == len(IMAGES + VECTORS)
    assert table["split"].nunique() == table["map"].nunique() == table["map_tail"].nunique() == 1
    assert 0.4 < table["map"][0] < 0.99
