"""Sweeps as real processes: killed, concurrent, and on each launcher. Every server is on loopback."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from mlflow import MlflowClient

from metahash_bench.cli.presets import Presets
from metahash_bench.cli.study import Study
from metahash_bench.runs.address import QUIET_MLFLOW
from metahash_bench.runs.dispatch import complete
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.plan import plan
from metahash_bench.runs.tracking import Tracker
from metahash_bench.runs.worker import do_job, job_lock

KILLS = int(os.environ.get("METAHASH_TEST_KILLS", "3"))
COMMAND = [sys.executable, "-m", "metahash_bench"]


def start(words, home, **environment):
    environment = os.environ | {"METAHASH_HOME": str(home), **environment}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A shell's background jobs inherit an ignored Ctrl-C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(
        [*COMMAND, *words], env=environment, start_new_session=True, preexec_fn=listen, **pipes
    )


def finish(process):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output
    return output


def scores(home, experiment="default"):
    table = pd.read_csv(home / "reports" / experiment / "results.csv")
    assert set(table["status"]) == {"finished"}
    return table.drop(columns=["fit_seconds", "encode_seconds", "run_id", "experiment"])


def stored_runs(home):
    client = MlflowClient(f"sqlite:///{home}/mlflow.db")
    return client.search_runs([client.get_experiment_by_name("default").experiment_id])


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False


@contextmanager
def serving(launch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    process, url = launch(str(port)), f"http://127.0.0.1:{port}"
    try:
        for _ in range(240):
            if answers(f"{url}/health") or process.poll() is not None:
                break
            time.sleep(0.5)
        assert answers(f"{url}/health")
        yield url
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def test_a_sweep_killed_at_random_moments_ends_like_an_unbroken_one(blobs, home, tmp_path):
    grid = "method=lsh,itq,metahash", "method.steps=20", "bits=8,16", f"seed=range({4 * KILLS})"
    words = ["run", "-m", *blobs.overrides, *grid, "workers=2"]
    unbroken = start([*words[:-1], "launcher=serial"], tmp_path / "unbroken")
    rng = random.Random(0)
    for kill in range(KILLS):
        journals = set(home.glob("sweeps/*/*.journal"))
        process = start(words, home)
        if kill % 4 == 3:  # some time in start-up
            time.sleep(rng.uniform(0, 4))
        else:  # among the runs
            while process.poll() is None and not any(
                "-" in path.read_text() for path in set(home.glob("sweeps/*/*.journal")) - journals
            ):
                time.sleep(0.02)
            time.sleep(rng.uniform(0, 0.4))
        assert process.poll() is None, process.communicate()[0]
        os.killpg(
            process.pid,
            (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGKILL, signal.SIGKILL)[kill % 5],
        )
        process.communicate(timeout=120)
        assert process.returncode != 0
    finish(start(words, home))
    finish(unbroken)
    pd.testing.assert_frame_equal(scores(home), scores(tmp_path / "unbroken"), check_exact=True)
    runs = stored_runs(home)
    assert Counter(run.info.status for run in runs) == {"FINISHED": 24 * KILLS}
    assert len({run.info.run_name for run in runs}) == len(runs)
    assert not list(home.glob("sweeps/*"))


@pytest.mark.parametrize("seed", range(KILLS))
def test_the_first_command_on_a_new_home_killed_at_random_moments(blobs, home, seed):
    """Once at any time from its start, and once while it creates MLflow's tables."""
    words, rng = ["run", *blobs.overrides, "method=lsh"], random.Random(seed)
    for in_tables in (False, True):
        process = start(words, home)
        while in_tables and process.poll() is None and not list(home.glob("*/mlflow.db*")):
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.8 if in_tables else 3))
        with suppress(ProcessLookupError):
            os.killpg(process.pid, (signal.SIGKILL, signal.SIGINT)[seed % 2])
        process.communicate(timeout=120)
    finish(start(words, home))
    assert len(scores(home)) == 1 and not list(home.glob("sweeps/*"))


def test_a_lost_job_leaves_the_healthy_ones_to_finish(blobs, store_ready):
    """As submitit does, this launcher gives up at the first dead job, while the others still run."""
    runs, launches = plan(Study().specs([*blobs.overrides, "method=lsh", "bits=8,9,10,11"]), Loader()), []

    def slowly(path, started):
        with job_lock(path):
            path.with_suffix(".journal").write_text(f"+{first_run(path)}\n")
            copy = shutil.copy(path, path.with_name(f"{path.stem}-copy.json"))
            started.set()
            time.sleep(1)
            do_job(Path(copy))

    def launch(paths):
        launches.append(len(paths))
        if len(launches) > 1:
            return list(map(do_job, paths))
        dead, *healthy, _queued = paths
        dead.with_suffix(".journal").write_text(f"+{first_run(dead)}\n")
        for path in healthy:
            threading.Thread(target=slowly, args=(path, started := threading.Event())).start()
            started.wait()
        raise RuntimeError("job 0 has not produced any output")

    complete(Tracker(), "default", runs, SimpleNamespace(jobs=4, launch=launch), force=False)
    assert launches == [4, 1, 1]  # the dead job's run, and then the one that had not begun
    assert [run.status for run in Tracker().runs("default")] == ["finished"] * 4


def first_run(job):
    return json.loads(job.read_text())["runs"][0]["identity"]


def test_two_sweeps_started_together_on_an_empty_store(blobs, home, tmp_path):
    words = ["run", "-m", *blobs.overrides, "bits=8", "seed=0,1,2", "launcher=serial"]
    methods = {"a": ["lsh", "itq"], "b": ["itq", "sh"]}
    outs = {name: ["--out", str(tmp_path / "reports" / name)] for name in methods}
    for process in [
        start([*words, f"method={','.join(methods[name])}", *outs[name]], home) for name in methods
    ]:
        finish(process)
    first, second = (scores(tmp_path, name) for name in methods)
    assert [list(table["method"]) for table in (first, second)] == [3 * names for names in methods.values()]
    assert list(first["map"][1::2]) == list(second["map"][::2])
    assert len(stored_runs(home)) == 9


def mlflow_server(home, *options):
    def launch(port):
        command = [
            sys.executable,
            "-m",
            "mlflow",
            "server",
            "--backend-store-uri",
            f"sqlite:///{home}/mlflow.db",
        ]
        command += [*options, "--host", "127.0.0.1", "--port", port, "--workers", "1"]
        # MLflow would contact Docker if it found it on the path.
        settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": str(Path(sys.executable).parent)}
        return subprocess.Popen(
            command, env=os.environ | QUIET_MLFLOW | settings, start_new_session=True, cwd=home
        )

    return serving(launch)


@pytest.fixture
def server(tmp_path, store_ready, home):
    with mlflow_server(home, "--artifacts-destination", tmp_path / "served") as url:
        yield url


def test_a_server_that_leaves_artifacts_to_clients_needs_a_shared_folder(blobs, store_ready, home, tmp_path):
    words, shared = ["run", *blobs.overrides, "method=lsh"], tmp_path / "shared"
    with mlflow_server(home, "--no-serve-artifacts", "--default-artifact-root", shared) as url:
        MlflowClient(url).search_experiments()
        shutil.rmtree(shared, ignore_errors=True)  # as on another machine
        refused = start(words, tmp_path / "first", MLFLOW_TRACKING_URI=url)
        assert "--serve-artifacts" in refused.communicate()[0] and refused.returncode == 2
        shared.mkdir()
        finish(start(words, tmp_path / "first", MLFLOW_TRACKING_URI=url))
        assert "warning" not in finish(start(["report"], tmp_path / "second", MLFLOW_TRACKING_URI=url))


def private_ray(folder):
    """Without this file in its home, Ray asks cloud metadata addresses where it is running."""
    (folder / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return {"HOME": str(folder), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


def test_a_ray_cluster_that_is_already_running(blobs, store_ready, home, tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # a socket's path must be short
        ray = private_ray(tmp_path) | {"RAY_TMPDIR": scratch, "RAY_AUTH_MODE": "disabled"}
        others = {
            "METAHASH_HOME": str(tmp_path / "other"),
            "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/other.db",
        }
        command = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--head",
            "--block",
            "--port=0",
            "--num-cpus=2",
        ]
        command += ["--node-ip-address=127.0.0.1", "--include-dashboard=false", "--disable-usage-stats"]
        cluster = subprocess.Popen(
            [*command, "--object-store-memory=80000000"],
            env=os.environ | ray | others,
            start_new_session=True,
            cwd=tmp_path,
        )
        try:
            for _ in range(240):
                if list(Path(scratch).glob("ray/ray_current_cluster")) or cluster.poll() is not None:
                    break
                time.sleep(0.5)
            assert Path(scratch, "ray/ray_current_cluster").read_text().startswith("127.0.0.1:")
            words = ["run", "-m", *blobs.overrides, "method=lsh,itq", "bits=8", "launcher=ray"]
            finish(start(words, home, **ray, RAY_ADDRESS="auto"))
        finally:
            os.killpg(cluster.pid, signal.SIGTERM)
            cluster.wait()
    assert len(scores(home)) == 2 and not list(tmp_path.glob("other*"))


def test_every_launcher_gives_the_same_scores_on_an_mlflow_server(blobs, server, tmp_path):
    environment = private_ray(tmp_path) | {"RAY_ADDRESS": "local"}
    environment["MLFLOW_TRACKING_URI"] = server.replace("//", "//ann:hunter2-secret@")
    launchers = {
        "serial": [],
        "joblib": ["workers=2"],
        "ray": ["jobs=2", "+hydra.launcher.ray.init.num_cpus=2"],
        "submitit_local": ["workers=2"],
    }
    words, home = (
        ["run", "-m", *blobs.overrides, "method=itq,metahash", "method.steps=30", "bits=8"],
        tmp_path / "client",
    )
    for name, options in launchers.items():
        output = finish(
            start(
                [*words, f"launcher={name}", *options, "--force", "--experiment", name], home, **environment
            )
        )
        assert "hunter2" not in output
        pd.testing.assert_frame_equal(scores(home, name), scores(home, "serial"), check_exact=True)
    assert not (home / "mlflow.db").exists()
    written = (
        path for folder in (home, tmp_path / "served", tmp_path / "home") for path in folder.rglob("*")
    )
    assert not [path for path in written if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_local_ray_cluster_is_private_by_default(monkeypatch):
    from metahash_bench.cli import launch

    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    launcher = launch.make_launcher({"launcher": "ray"}, Presets(), runs=2, threads=1)
    assert (
        launcher.starts_ray
        and launcher.config["hydra"]["launcher"]["ray"]["init"]["_node_ip_address"] == "127.0.0.1"
    )
    assert (Path(launch.private_ray()["HOME"]) / "ray_bootstrap_config.yaml").exists()
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    assert not launch.make_launcher({"launcher": "ray"}, Presets(), runs=2, threads=1).starts_ray
