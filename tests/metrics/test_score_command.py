import json
import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import save_file
from scipy import io, sparse

import metahash_bench as mb
from metahash_bench.cli.main import main
from metahash_bench.metrics.scores import map_bounds

RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=40)
CODES = (RNG.random((3, 12)) < 0.5)[LABELS] ^ (RNG.random((40, 12)) < 0.3)
NAMES = np.array(["sea lion", "café, noir", "x"])[LABELS]
SIGNS, ONE_HOT, PACKED = CODES * 2.0 - 1, np.eye(3, dtype=int)[LABELS], np.packbits(CODES, axis=1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("codes.npy", CODES)
    np.save("labels.npy", LABELS)


@pytest.fixture
def score(capsys):
    """Score a set against itself; give the JSON, or the error message."""

    def call(codes="codes.npy", labels="labels.npy", *options):
        status = main(["score", codes, labels, codes, labels, "--json", *options])
        out, err = capsys.readouterr()
        assert status == (2 if err.startswith("error") else 0)
        return err if status else json.loads(out)

    return call


def frame(values, **options):
    return lambda path: pd.DataFrame(values).to_csv(path, **options)


def text(content):
    return lambda path: Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())


def npy(values):
    return lambda path: np.save(path, values)


def mat(values):
    return lambda path: io.savemat(path, {"x": values})


def test_json_holds_the_scores_and_bounds(score):
    task = (CODES, LABELS, CODES, LABELS, 5)
    result, scores = score("codes.npy", "labels.npy", "--k", "5"), mb.evaluate(*task)
    assert (result["map"], result["map_strict"], result["bits"]) == (scores.map, scores.map_strict, 12)
    assert (result["map_worst"], result["map_best"]) == map_bounds(*task)
    assert result["map_worst"] < result["map"] < result["map_best"]
    assert result["radius_recall"] == scores.radius_recall.tolist()


def test_one_file_as_text_without_heavy_imports():
    np.savez(
        "all.npz", query_codes=[[0], [0]], query_labels=[1, 7], db_codes=[[0]] * 4, db_labels=[1, 0, 1, 0]
    )
    program = (
        "import sys; from metahash_bench.cli.main import main; main(['score', 'all.npz']);"
        "assert not {'torch', 'pytorch_lightning', 'mlflow', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [
        "2 queries, 4 database items, 1 bits, 1 distinct database codes",
        "mAP@all, tie-aware  0.6806",
        "  worst tie order   0.4167",
        "  best tie order    1.0000",
        "ndcg@all            0.7853",
        "queries left out, as no database item shares their label: 1",
    ]
    assert done.stderr.startswith("warning: the codes have collapsed")


@pytest.mark.parametrize(
    ("path", "write", "options"),
    [
        ("c.npy", npy(SIGNS.astype(">f4")), []),
        ("c.npy", npy(PACKED), ["--bits", "12"]),
        ("c.npz", lambda path: np.savez_compressed(path, CODES), ["--bits", "12"]),
        ("c.npz:B", lambda _: np.savez("c.npz", A=~CODES[::-1], B=CODES), []),
        ("c.npy", npy((PACKED.astype(int) - 128).astype(np.int8)), ["--bits", "12"]),
        ("c.pt", lambda path: torch.save(torch.tensor(SIGNS).bfloat16(), path), []),
        ("c.safetensors", lambda path: save_file({"b": CODES}, path), []),
        ("c.h5:run/b", lambda _: h5py.File("c.h5", "w").create_dataset("run/b", data=CODES).file.close(), []),
        ("c.mat", mat(SIGNS), []),
        ("c.mat:x", lambda _: mat(PACKED.astype(float))("c.mat"), ["--bits", "12"]),
        ("c.txt", lambda path: np.savetxt(path, SIGNS), []),
        ("c.txt", lambda path: np.savetxt(path, SIGNS, "%3d"), []),
        ("c.txt", lambda path: np.savetxt(path, CODES, "%d", ""), []),
        ("c.csv", frame(CODES), []),
        ("c.csv", frame(SIGNS, index=False), ["--header", "codes"]),
        ("c.csv", frame(PACKED, index=False, header=["a", "b"]), ["--bits", "12"]),
        ("c.csv", frame(SIGNS, index=False, header=False, sep=";", encoding="utf-8-sig"), []),
        ("c.tsv", lambda path: np.savetxt(path, CODES, "%d", "\t", "\t\r\n"), []),
    ],
)
def test_codes_in_any_format_score_the_same(score, path, write, options):
    write(path)
    assert score(path, "labels.npy", *options) == score()


@pytest.mark.parametrize(
    ("path", "write", "options"),
    [
        ("l.npy", npy(NAMES), []),
        ("l.npy", npy(ONE_HOT), []),
        ("l.mat", mat(LABELS + 1.0), []),
        ("l.mat", mat(NAMES), []),
        ("l.mat", mat(NAMES.astype(object)), []),
        ("l.mat", mat(sparse.csc_array(ONE_HOT * 1.0)), []),
        ("l.txt", lambda path: np.savetxt(path, LABELS), []),
        ("l.csv", frame({"label": LABELS + 2**60}, index=False), []),
        ("l.csv", frame(NAMES), []),
        ("l.csv", frame(NAMES, index=False, header=False), []),
        ("l.csv", frame({"label": NAMES}, index=False), ["--header", "labels"]),
        ("l.csv", frame(ONE_HOT, index=False, header=["a", "b", "c"]), []),
    ],
)
def test_labels_in_any_format_score_the_same(score, path, write, options):
    write(path)
    result, expected = score("codes.npy", path, *options), score()
    assert result.keys() == expected.keys()
    for key in result:
        assert result[key] == pytest.approx(expected[key], abs=1e-14)


@pytest.mark.parametrize(
    ("path", "write", "options", "message"),
    [
        ("c.npy", npy(SIGNS * 0.9), [], "threshold real values"),
        ("c.npy", npy(SIGNS * (np.arange(12) > 0)), [], "mix 0 with negative values, first at [0, 0]"),
        ("c.npy", npy(PACKED), [], "pass --bits (at most 16)"),
        ("c.npy", npy(PACKED), ["--bits", "32"], "or 4 if packed"),
        ("c.npy", npy(PACKED), ["--bits", "9"], "set bits after the first 9"),
        ("c.npy", npy(PACKED + 300.0), ["--bits", "12"], "from 0 to 255"),
        ("c.npy", npy(CODES.T), [], "transpose the codes"),
        ("c.npy", npy(CODES.astype(object)), [], "pickled objects"),
        ("c.npy", text("1,0"), [], "unsupported"),
        ("c.npz", lambda path: np.savez(path, CODES.astype(object)), [], "of numbers or text"),
        ("c.npz", lambda path: np.savez(path, A=CODES, B=CODES), [], "holds A, B; name each"),
        ("c.mat", text(b"MATLAB 7.3".ljust(124) + b"\0\2IM" + bytes(400)), [], "damaged"),
        ("c.mat", text(""), [], "is empty"),
        ("c.mat", mat({"B": CODES}), [], "codes are numbers"),
        ("c.pkl", text(pickle.dumps(CODES)), [], "a pickle, which could run code, and so is unsupported"),
        ("c.csv", lambda _: None, [], "no file c.csv"),
        ("c.csv", text("\n"), [], "is empty"),
        ("c.csv", frame(CODES * 1, index=False), [], "may be a header"),
        ("c.csv", text("1,0\n0.5,1\n"), [], "line 2, column 1: '0.5'"),
        ("c.csv", text("1,0\n1,\n"), [], "line 2, column 2: ''"),
        ("c.csv", text("1,0\n1\n"), [], "line 2 has 1 cells"),
        ("c.csv", text("1101\n101\n"), [], "not a string of 4 bits"),
        ("c.csv", text("1,0".encode("utf-16")), [], "not UTF-8"),
    ],
)
def test_doubtful_codes_get_a_message(score, path, write, options, message):
    write(path)
    assert message in score(path, "labels.npy", *options)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (frame({"label": NAMES}, index=False), "--header"),
        (frame(LABELS, index=False), "--header"),
        (frame(ONE_HOT.T, index=False, header=False), "transpose the labels"),
        (frame({"id": range(40), "label": LABELS}, index=False), "is not 0 or 1"),
        (text("cat\nN/A\n"), "line 2, column 1: 'N/A' stands for a missing label"),
        (text("cat\n\ndog\n"), "line 2 is empty"),
        (text("cat\nCat\n"), "only in case"),
        (text("cat\ncat|dog\n"), "may be several labels"),
        (text("1\n1 2\n3\n"), "'1 2' is not a whole number"),
    ],
)
def test_doubtful_labels_get_a_message(score, write, message):
    write("l.csv")
    assert message in score("codes.npy", "l.csv")


def test_named_columns_must_agree(capsys):
    frame(ONE_HOT, index=False, header=["a", "b", "c"])("one.csv")
    frame(ONE_HOT, index=False, header=["a", "c", "b"])("other.csv")
    assert main(["score", "codes.npy", "one.csv", "codes.npy", "other.csv"]) == 2
    assert "column 2 is 'b' in one.csv but 'c' in other.csv" in capsys.readouterr().err


def test_logging_identifies_the_data_whatever_its_format(score, store_ready):
    assert "--dataset" in score("codes.npy", "labels.npy", "--log", "mine")
    for number, labels in enumerate((LABELS, NAMES, ONE_HOT, LABELS[::-1])):
        np.save("l.npy", labels)
        assert score("codes.npy", "l.npy", "--log", f"mine{number}", "--dataset", "toy")["run_id"]
    table = mb.load_results("default").sort_values("method")
    assert list(table.iloc[0][["method", "dataset", "bits"]]) == ["mine0", "toy", 12]
    assert list(table["comparison"].factorize()[0]) == [0, 0, 0, 1]


def test_case_20_long_codes_as_signed_bytes_words_or_hexadecimal(score):
    bits = (RNG.random((3, 384)) < 0.5)[LABELS] ^ (RNG.random((40, 384)) < 0.45)
    packed = np.packbits(bits, axis=1)
    np.save("bits.npy", bits)
    np.save("signed.npy", (packed.astype(int) - 128).astype(np.int8))
    np.save("words.npy", packed.view(np.uint64))
    np.save("hex.npy", strings := [row.tobytes().hex() for row in packed])
    Path("hex.csv").write_text("hash\n" + "\n".join(strings).upper())
    assert "pass --bits (at most 384)" in score("signed.npy")
    expected = score("bits.npy")
    assert expected["bits"] == 384 and score("hex.npy") == score("hex.csv") == expected
    for name in ("signed.npy", "words.npy"):
        assert score(name, "labels.npy", "--bits", "384")["map"] == pytest.approx(expected["map"], abs=1e-14)


def test_one_file_with_the_fields_keys(score, capsys):
    io.savemat("out.mat", {"qB": SIGNS, "rB": SIGNS, "qL": ONE_HOT, "rL": ONE_HOT})
    assert main(["score", "out.mat", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == score()
