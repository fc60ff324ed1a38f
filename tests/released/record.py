"""Store runs, hashers and an index with the installed release, for later releases to open.

python tests/released/record.py    # writes VERSION.tar.xz beside this file
"""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import metahash_bench as mb
from metahash_bench.cli.main import main
from metahash_bench.data.features import Extractor


def record_hashers():
    y = np.arange(24) % 3
    x = (np.eye(8)[y] + np.random.default_rng(0).normal(size=(24, 8))).astype(np.float32)
    Path("hashers").mkdir()
    codes = {}
    for name in mb.list_methods():
        small = {"steps": 5, "hidden": 8} if isinstance(mb.create(name), mb.DeepHasher) else {}
        hasher = mb.create(name, bits=8, **small).fit(x, y)
        hasher.save(f"hashers/{name}")
        codes[name] = hasher.transform(x)
    np.savez("codes.npz", x=x, **codes)


def record_index():
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (6, 2, 2, 3), np.uint8)):
        Path(f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"photos/{number % 2}/{number}.png")
    hasher = mb.create("csq", bits=8, steps=5, hidden=8)
    mb.ImageIndex.create("index", hasher, Extractor("pixels"), train="photos").add("photos")


def record_tuning_and_external_codes():
    study = "common: [method=itq, bits=8, imbalance=10, features.size=8, launcher=serial]\ntrials: 2\n"
    Path("mine.yaml").write_text(study)
    assert not main(["tune", "mine.yaml"]) and not main(["sweep", "mine.yaml"])
    codes, labels = np.eye(4, dtype=bool), np.arange(4)
    np.savez("theirs.npz", query_codes=codes, query_labels=labels, db_codes=codes, db_labels=labels)
    assert not main(["score", "theirs.npz", "--log", "theirs", "--dataset", "toy", "--experiment", "mine"])
    mb.load_results("mine").to_csv("mine.csv", index=False)


def record_runs():
    settings = "method=itq,metahash method.steps=5 method.hidden=2 bits=8 imbalance=10 launcher=serial"
    assert not main(["run", "-m", *settings.split(), "features.size=8"])
    shutil.copy("home/reports/default/results.csv", ".")
    record_tuning_and_external_codes()
    for bulky in ["home/cache", "home/reports", *Path("home/artifacts").glob("*/*/artifacts/report")]:
        shutil.rmtree(bulky)


if __name__ == "__main__":
    archive = Path(__file__).resolve().with_name(mb.__version__)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["METAHASH_HOME"] = f"{folder}/home"
        record_hashers()
        record_index()
        record_runs()
        shutil.make_archive(str(archive), "xztar", folder)
