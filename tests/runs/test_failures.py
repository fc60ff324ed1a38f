import errno
import os
import socket

import pytest

import metahash_bench as mb
from metahash_bench.runs import worker
from metahash_bench.runs.address import QUIET_MLFLOW, redact, worker_environment
from metahash_bench.runs.tracking import Tracker

PLUGIN = """
import os, signal
import metahash_bench as mb

@mb.register("fragile")
class Fragile(mb.Hasher):
    fault: str = "none"
    def learn(self, data):
        if self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault != "none" and not os.path.exists(__file__ + ".mended"):
            raise {"bug": KeyError, "memory": MemoryError, "exit": SystemExit}[self.fault]("broken")
    def encode(self, x):
        return x[:, : self.bits] - 1
"""


@pytest.fixture
def fragile(cli, blobs, tmp_path):
    (path := tmp_path / "plugin_fragile.py").write_text(PLUGIN)
    return lambda *more: cli("run", "-m", *blobs.overrides, f"plugins={path}", "bits=8", *more)


def test_failures_are_recorded_listed_and_tried_again(fragile, tmp_path):
    words = (
        "method=fragile,dpsh",
        "method.fault=bug,memory,exit,none",
        "method.lr=1e30",
        "method.steps=20",
        "launcher=serial",
    )
    result = fragile(*words)
    table = mb.load_results()
    assert list(table["status"]) == ["failed", "failed", "failed", "finished", "failed"]
    assert table["map"].count() == 1 and result.status == 1
    assert all(name in result.err for name in ("KeyError", "MemoryError", "SystemExit", "Diverged", "4 of 5"))
    (first,) = (run for run in Tracker().runs("default") if run.run_id == table["run_id"][0])
    assert b"plugin_fragile.py" in Tracker().read(first, "traceback.txt")
    (tmp_path / "plugin_fragile.py.mended").touch()
    fragile(*words)
    assert mb.load_results()["map"].count() == 4 and len(Tracker().runs("default")) == 5


def test_a_forced_repeat_that_fails_is_tried_again(fragile, tmp_path):
    mended, words = tmp_path / "plugin_fragile.py.mended", ("method=fragile", "method.fault=bug")
    mended.touch()
    assert fragile(*words).status == 0
    mended.unlink()
    assert fragile(*words, "--force").status == 1
    mended.touch()
    assert fragile(*words).status == 0 and len(Tracker().runs("default")) == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_a_run_that_kills_its_worker_fails_alone(fragile, workers):
    result = fragile("method=fragile,lsh", "method.fault=kill,none", f"workers={workers}")
    assert list(mb.load_results()["status"]) == ["failed", "finished", "finished"]
    assert result.status == 1 and "its process died" in result.err


def test_a_run_finished_while_the_disk_was_full_is_kept(cli, blobs, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    attach = Tracker.attach
    with monkeypatch.context() as patch:
        patch.setattr(
            Tracker,
            "attach",
            lambda self, run, files: (full if "codes.npz" in files else attach)(self, run, files),
        )
        result = cli("run", *blobs.overrides, "method=lsh")
    assert result.status == 1 and "No space left on device" in result.err and result.err.count("\n") == 1
    assert list(mb.load_results()["status"]) == ["missing"]

    monkeypatch.setattr(worker, "_new_fit", full)
    assert cli("run", *blobs.overrides, "method=lsh").status == 0
    assert [run.status for run in Tracker().runs("default")] == ["finished"]


def test_an_abandoned_run_is_marked_killed(cli, blobs):
    cli("run", *blobs.overrides, "method=lsh")
    client = Tracker().client
    tags = {"identity": "0" * 32, "format": "1", "outcome": "finished"}
    run_id = client.create_run(client.get_experiment_by_name("default").experiment_id, tags=tags).info.run_id
    cli("run", *blobs.overrides, "method=lsh")
    assert client.get_run(run_id).info.status == "KILLED"
    client.set_tag(run_id, "format", "3")
    assert "format version 3" in cli("report").err


def test_a_home_that_cannot_be_written_is_one_line(cli, blobs, monkeypatch):
    monkeypatch.setenv("METAHASH_HOME", str(blobs.path / "below-a-file"))
    result = cli("run", *blobs.overrides, "method=lsh")
    assert result.status == 1 and "below-a-file" in result.err and result.err.count("\n") == 1


def test_an_unreachable_server_is_named_without_its_password(cli, blobs, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setattr(os, "environ", dict(os.environ))
        os.environ.update(
            MLFLOW_TRACKING_URI=f"http://ann:s3cret%21@{address}", MLFLOW_HTTP_REQUEST_MAX_RETRIES="0"
        )
        result = cli("run", *blobs.overrides, "method=lsh")
    assert result.status == 1 and f"cannot use the MLflow store at http://{address}" in result.err
    assert "s3cret" not in result.out + result.err + str(worker_environment())


def test_a_database_password_is_hidden(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://ann:p%40ss/word@127.0.0.1/runs")
    assert redact("postgresql://ann:p%40ss/word@127.0.0.1 p@ss/word") == "postgresql://ann:***@127.0.0.1 ***"
    assert "MLFLOW_TRACKING_URI" not in worker_environment()


def test_opening_the_store_turns_telemetry_off(store_ready, monkeypatch):
    for name in QUIET_MLFLOW:
        monkeypatch.delenv(name, raising=False)
    assert Tracker().client
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == os.environ["DO_NOT_TRACK"] == "true"
