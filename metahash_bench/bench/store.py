"""MLflow as the one record of results. No other module talks to it."""

import logging
import re
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from metahash_bench.bench.address import configured_uri, is_server, quiet_mlflow, redact, tracking_uri
from metahash_bench.digest import digest
from metahash_bench.errors import InputError
from metahash_bench.storage import check_version, home

FORMAT_VERSION = 1
DEFAULT_EXPERIMENT = "default"
PAGE = 10_000
# Without a kind, the UI opens on its pages for language models.
EXPERIMENT_TAGS = {"metahash_bench": "true", "mlflow.experimentKind": "custom_model_development"}


class StoreError(OSError):
    """The store cannot be read or written. No further run could be recorded either."""


@dataclass
class Record:
    """What is written for one run. `status` is finished, skipped or failed."""

    name: str
    identity: str
    status: str = "finished"
    reason: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    started: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Stored:
    """A run as read back. `status` may also be unfinished: being written, or abandoned."""

    run_id: str
    name: str
    identity: str
    status: str
    reason: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]


def check_experiment(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"an experiment's name holds letters, digits, _, . and -, not {name!r}")


def run_lock(identity: str) -> FileLock:
    """Held by whoever computes or writes a run. The system frees it when that process dies."""
    return FileLock(home() / "locks" / f"{identity}.lock", is_singleton=True, timeout=-1)


class Store:
    def __init__(self) -> None:
        quiet_mlflow()
        from mlflow import MlflowClient

        logging.getLogger("urllib3").setLevel(logging.ERROR)
        (home() / "locks").mkdir(parents=True, exist_ok=True)
        self._ids: dict[str, str] = {}
        self.uri = "MLFLOW_TRACKING_URI"
        # Two processes that create the tables at once both crash.
        with self._guard(), run_lock("store"):
            self.uri = tracking_uri()
            self._client = MlflowClient(self.uri)
            self._client.search_experiments(max_results=1)
            if configured_uri() is None:
                _follow_move()

    def experiments(self) -> list[str]:
        with self._guard():
            ours = self._client.search_experiments(filter_string="tags.metahash_bench = 'true'")
        return sorted(experiment.name for experiment in ours)

    def runs(self, experiment: str, identity: str | None = None) -> list[Stored]:
        """Newest first."""
        return self._search([experiment], f"tags.identity = '{identity}'" if identity else "")

    def ui_path(self, experiment: str) -> str:
        """Where the UI shows an experiment's runs."""
        with self._guard():
            number = self._experiment_id(experiment)
        return f"#/experiments/{number}/runs?workflowType=machine_learning" if number else "#/experiments"

    def write(self, experiment: str, record: Record, artifacts: Path) -> str:
        """The run counts only once its last step has marked it as ended. The caller holds its lock."""
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        tags = {"identity": record.identity, "format": str(FORMAT_VERSION), **record.tags}
        tags |= {"outcome": record.status, "reason": redact(record.reason)[:2000]}
        points = {key: [(0, value)] for key, value in record.metrics.items()} | record.curves
        metrics = [Metric(key, value, now, step) for key, curve in points.items() for step, value in curve]
        params = [Param(key, str(value)) for key, value in record.params.items() if value not in (None, "")]
        with self._guard():
            parent = self._experiment_id(experiment, create=True)
            run_id = self._client.create_run(
                parent, int(record.started * 1000), tags, record.name
            ).info.run_id
            self._client.log_batch(run_id, metrics, params)
            self._client.log_artifacts(run_id, str(artifacts))
            self._client.set_terminated(run_id, "FAILED" if record.status == "failed" else "FINISHED")
        return run_id

    def attach(self, run_id: str, folder: Path, name: str) -> None:
        with self._guard():
            self._client.log_artifacts(run_id, str(folder), name)

    def discard(self, run_id: str) -> None:
        """Move a run to MLflow's deleted runs, from which it can be restored."""
        with self._guard():
            self._client.delete_run(run_id)

    @contextmanager
    def artifact(self, run_id: str, name: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            with self._guard():
                path = self._client.download_artifacts(run_id, name, folder)
            yield Path(path)

    def close_abandoned(self) -> None:
        """Mark as killed the runs whose writer has died."""
        for run in self._search(self.experiments(), "attributes.status = 'RUNNING'"):
            with suppress(Timeout), run_lock(run.identity).acquire(blocking=False), self._guard():
                if self._client.get_run(run.run_id).info.status == "RUNNING":
                    self._client.set_terminated(run.run_id, "KILLED")

    def _search(self, experiments: list[str], condition: str) -> list[Stored]:
        found: list[Any] = []
        token = None
        with self._guard():
            ids = list(filter(None, map(self._experiment_id, experiments)))
            while ids and (token or not found):
                page = self._client.search_runs(ids, condition, max_results=PAGE, page_token=token)
                found += page
                if not (token := page.token):
                    break
        ours = (run for run in found if re.fullmatch("[0-9a-f]{32}", run.data.tags.get("identity", "")))
        return [_stored(run) for run in sorted(ours, key=lambda run: run.info.end_time or 0, reverse=True)]

    def _experiment_id(self, name: str, create: bool = False) -> str:
        """Empty if the experiment does not exist."""
        if name not in self._ids:
            with run_lock("store"):
                experiment = self._client.get_experiment_by_name(name)
                if experiment is None and not create:
                    return ""
                if experiment is None:
                    folder = None if is_server(self.uri) else (home() / "artifacts" / digest(name)).as_uri()
                    self._ids[name] = self._client.create_experiment(name, folder, EXPERIMENT_TAGS)
                elif experiment.lifecycle_stage != "active":
                    raise InputError(
                        f"the experiment {name!r} was deleted in MLflow; use another name, or restore it: "
                        f"mlflow experiments restore --experiment-id {experiment.experiment_id}"
                    )
                else:
                    self._ids[name] = experiment.experiment_id
        return self._ids[name]

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # MLflow passes on the errors of SQLAlchemy, requests and the file system
            cause = " ".join(redact(str(error)).split())[:400]
            raise StoreError(f"cannot use the MLflow store at {redact(self.uri)}: {cause}") from None


def _stored(run: Any) -> Stored:
    tags, info = run.data.tags, run.info
    check_version(f"the run {info.run_id}", int(tags["format"]), FORMAT_VERSION)
    status = tags["outcome"] if info.status in ("FINISHED", "FAILED") else "unfinished"
    reason = tags.get("reason", "")
    return Stored(
        info.run_id, info.run_name, tags["identity"], status, reason, run.data.params, run.data.metrics, tags
    )


def _follow_move() -> None:
    """MLflow stores absolute artifact paths and cannot change them, so a moved home is mended in SQL."""
    with closing(sqlite3.connect(home() / "mlflow.db", timeout=60)) as database, database:
        rows = database.execute("SELECT experiment_id, name, artifact_location FROM experiments").fetchall()
        for number, name, old in rows:
            new = (home() / "artifacts" / digest(name)).as_uri()
            if old != new and old.endswith(digest(name)):
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", (new, number)
                )
                database.execute(
                    "UPDATE runs SET artifact_uri = ? || substr(artifact_uri, ?) WHERE experiment_id = ?",
                    (new, len(old) + 1, number),
                )
