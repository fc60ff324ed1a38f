import os
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from joblib.externals.loky import get_reusable_executor

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ["HF_HUB_ETAG_TIMEOUT"] = "60"  # an inherited value of weeks overflows the download's socket

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test writes into its own empty METAHASH_HOME."""
    monkeypatch.setenv("METAHASH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Creating MLflow's tables takes seconds, so tests copy them."""
    from metahash_bench.runs.tracking import Tracker

    folder = tmp_path_factory.mktemp("template")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("METAHASH_HOME", str(folder))
        assert Tracker().client
    return folder / "mlflow.db"


@pytest.fixture
def store_ready(home, empty_database):
    home.mkdir(exist_ok=True)
    shutil.copy(empty_database, home)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no Chromium on PATH")
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def blobs(tmp_path):
    """An .npz of four Gaussian classes, and the overrides that select it."""
    rng = np.random.default_rng(0)
    y = np.arange(600) % 4
    x = (3 * np.eye(24)[y] + rng.normal(size=(600, 24))).astype(np.float32)
    np.savez(path := tmp_path / "blobs.npz", x_train=x[:520], y_train=y[:520], x_test=x[520:], y_test=y[520:])
    return SimpleNamespace(path=path, overrides=["dataset=npz", f"dataset.path={path}"])


@pytest.fixture
def cli(capsys, store_ready, monkeypatch):
    """Call the command in this process. Figures have their own tests and are left out."""
    from metahash_bench import registry
    from metahash_bench.cli.main import main
    from metahash_bench.report import build

    monkeypatch.setattr(build, "score_charts", lambda *_: [])
    monkeypatch.setattr(build, "detail_charts", lambda *_: [])
    monkeypatch.setattr(sys, "path", list(sys.path))

    def call(*words):
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    yield call
    get_reusable_executor(reuse=True).shutdown()  # its workers have imported this test's plug-ins
    for table in (registry.METHODS, registry.SOURCES, registry.METRICS):
        for name, entry in list(table.loaded.items()):
            if not entry.__module__.startswith("metahash_bench."):
                del table.loaded[name]
                if entry.__module__.startswith(("plugin", "my_")):
                    sys.modules.pop(entry.__module__, None)
