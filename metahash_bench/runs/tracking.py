"""MLflow as the one record of results. No other module reads or writes runs."""

import json
import logging
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from filelock import FileLock, Timeout

from metahash_bench import __version__
from metahash_bench.digest import digest
from metahash_bench.errors import Damaged, InputError
from metahash_bench.runs.address import configured_uri, is_server, quiet_mlflow, redact
from metahash_bench.runs.database import database_file, database_state, folder_now, open_database, sqlite_uri
from metahash_bench.storage import check_version, home, remembered

FORMAT_VERSION = 2
DEFAULT_EXPERIMENT = "default"
COMPANIONS = SWEEPS, TUNING, SUMMARY = " sweeps", " tuning", " summary"  # they follow an experiment's name
SETTLED = ("finished", "skipped")  # the statuses that leave nothing to do
ENDINGS = {"finished": "FINISHED", "failed": "FAILED", "skipped": "KILLED"}  # MLflow knows no skipped runs
PAGE = 10_000
# Without a kind, the UI opens on its pages for language models.
EXPERIMENT_TAGS = {"metahash_bench": "true", "mlflow.experimentKind": "custom_model_development"}


class TrackingError(OSError):
    """The store cannot be read or written. No further run could be recorded either."""


@dataclass
class Record:
    """What is written for one run. `status` is finished, skipped or failed."""

    name: str
    identity: str
    params: dict[str, Any]
    tags: dict[str, str]
    files: dict[str, bytes] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    status: str = "finished"
    reason: str = ""
    started: float = field(default_factory=time.time)

    def fail(self, reason: str, traceback: str) -> Self:
        self.status, self.reason, self.files["traceback.txt"] = (
            "failed",
            reason,
            traceback.encode(errors="replace"),
        )
        return self


@dataclass(frozen=True)
class Stored:
    """A run as read back. `status` may also be unfinished: being written, or abandoned."""

    run_id: str
    identity: str
    status: str
    reason: str
    metrics: dict[str, float]
    name: str = ""
    experiment: str = ""
    artifact_uri: str = ""
    running: bool = False
    killed: bool = False
    started: int = 0
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def external(self) -> bool:
        return self.tags.get("kind") == "external"

    @property
    def release(self) -> str:
        """Of this package, when it made the run."""
        return self.tags.get("versions", "").partition(" ")[0].partition("==")[2]

    @property
    def files(self) -> dict[str, list[Any]]:
        """The size and digest of each artifact. Format version 1 has none."""
        return json.loads(self.tags.get("files", "{}"))


def check_experiment(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"an experiment's name holds letters, digits, _, . and -, not {name!r}")


def run_lock(name: str) -> FileLock:
    """Held by whoever computes or writes a run. The system frees it when that process dies."""
    return FileLock(home() / "locks" / f"{name}.lock", is_singleton=True, timeout=-1)


class Tracker:
    """Reading the embedded database imports MLflow only if the file has changed since it was last read."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}
        self.uri = "MLFLOW_TRACKING_URI"
        with self._guard():
            self.embedded = configured_uri() is None
            self.uri = configured_uri() or str(database_file())

    @cached_property
    def client(self) -> Any:
        quiet_mlflow()
        from mlflow import MlflowClient

        logging.getLogger("urllib3").setLevel(logging.ERROR)
        with self._guard(), run_lock("store"):
            return open_database() if self.embedded else MlflowClient(self.uri)

    def experiments(self, *, deleted: bool = False) -> dict[str, str]:
        """Each one's id, by name."""
        return {name: number for name, number, gone in self._listing("", self._ours) if gone == deleted}

    def reportable(self) -> list[str]:
        own = (name for name in self.experiments() if not name.endswith((TUNING, SUMMARY)))
        names = {name.removesuffix(SWEEPS) for name in own}
        return sorted(names - {*self.experiments(deleted=True)})

    def runs(self, experiment: str) -> list[Stored]:
        """Newest first."""

        def read() -> list[dict[str, Any]]:
            found = self.client.get_experiment_by_name(experiment)
            is_active = found is not None and found.lifecycle_stage == "active"
            return self._search({found.experiment_id: experiment}, "") if is_active else []

        return [Stored(**run) for run in self._listing(experiment, read)]

    def latest(self, experiment: str) -> dict[str, Stored]:
        """The run that stands for each identity: the newest that ended. Newest first."""
        ended = [run for run in self.runs(experiment) if run.status != "unfinished"]
        return {run.identity: run for run in [*ended, *reversed(ended)]}

    def with_fit(self, fit: str) -> list[Stored]:
        """The runs of all experiments that share a fit, newest first."""
        with self._guard():
            names = {number: name for name, number, gone in self._ours() if not gone}
            return [Stored(**run) for run in self._search(names, f"tags.fit = '{fit}'")]

    def is_done(self, run: Stored) -> bool:
        """Whether the run is settled and, as far as a glance can tell, has its files."""
        folder = self._folder(run.artifact_uri)
        sizes = [(folder / name, size) for name, (size, _) in run.files.items()] if folder else []
        return run.status in SETTLED and all(p.is_file() and p.stat().st_size == size for p, size in sizes)

    def write(self, experiment: str, record: Record, *, ends: bool = True) -> str:
        """The run counts only once its last step has marked it as whole. The caller holds its lock."""
        parent = self.experiment_id(experiment)
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        tags = {"identity": record.identity, "format": str(FORMAT_VERSION), **record.tags}
        tags |= {"outcome": record.status, "reason": redact(record.reason)[:2000]}
        tags["files"] = json.dumps({name: [len(data), digest(data)] for name, data in record.files.items()})
        points = {key: [(0, value)] for key, value in record.metrics.items()} | record.curves
        metrics = [Metric(key, value, now, step) for key, curve in points.items() for step, value in curve]
        params = [Param(key, str(value)) for key, value in record.params.items() if value not in (None, "")]
        with self._guard():
            info = self.client.create_run(parent, int(record.started * 1000), tags, record.name).info
            self.client.log_batch(info.run_id, metrics, params)
            self.attach(info, record.files)
            if not ends or record.status == "skipped":  # MLflow's status will not say so
                self.client.set_tag(info.run_id, "whole", "true")
            if ends:
                self.end(info.run_id, ENDINGS[record.status])
        return info.run_id

    def end(self, run_id: str, status: str) -> None:
        with self._guard():
            self.client.set_terminated(run_id, status)

    def tag(self, run: Stored, tags: dict[str, str]) -> None:
        """The tag mlflow.runName renames it."""
        client = self.client
        from mlflow.entities import RunTag

        with self._guard():
            client.log_batch(run.run_id, tags=[RunTag(key, value) for key, value in tags.items()])

    def tag_experiment(self, name: str, tags: dict[str, str]) -> None:
        with self._guard():
            for key, value in tags.items():
                self.client.set_experiment_tag(self.experiment_id(name), key, value)

    def attach(self, run: Stored, files: dict[str, bytes]) -> None:
        local = self._folder(run.artifact_uri)
        with self._guard(), tempfile.TemporaryDirectory() as scratch:
            for name, data in files.items():
                (path := (local or Path(scratch)) / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            if not local:
                self.client.log_artifacts(run.run_id, scratch)

    def read(self, run: Stored, name: str) -> bytes:
        """An artifact, checked against its digest."""
        local, data = self._folder(run.artifact_uri), None
        with self._guard(), tempfile.TemporaryDirectory() as scratch, suppress(FileNotFoundError):
            if local:
                data = (local / name).read_bytes()
            elif name in [file.path for file in self.client.list_artifacts(run.run_id)]:
                data = Path(self.client.download_artifacts(run.run_id, name, scratch)).read_bytes()
        if data is None or (name in run.files and digest(data) != run.files[name][1]):
            raise Damaged(
                f"{name} of the run {run.name!r} is missing or damaged; "
                f"make it again: metahash-bench run --from {run.run_id} --force"
            )
        return data

    def discard(self, runs: list[Stored]) -> None:
        """Move runs to MLflow's deleted runs, from which they can be restored."""
        with self._guard():
            for run in runs:
                self.client.delete_run(run.run_id)

    def close_abandoned(self, experiment: str) -> None:
        """Mark as killed the runs whose writer has died."""
        for run in filter(lambda run: run.running, self.runs(experiment) + self.runs(experiment + SWEEPS)):
            lock = run_lock(run.tags.get("fit") or run.tags.get("lock") or run.identity)
            with suppress(Timeout), lock.acquire(blocking=False), self._guard():
                if self.client.get_run(run.run_id).info.status == "RUNNING":
                    self.client.set_terminated(run.run_id, "KILLED")

    def experiment_id(self, name: str) -> str:
        """Of an experiment that runs can be written to. It is created if need be."""
        if name not in self._ids:
            with self._guard(), run_lock("store"):
                if self.client.get_experiment_by_name(name) is None:
                    folder = None if is_server(self.uri) else (home() / "artifacts" / digest(name)).as_uri()
                    self.client.create_experiment(name, folder, EXPERIMENT_TAGS)
                self._ids[name] = self._usable(self.client.get_experiment_by_name(name))
        return self._ids[name]

    def _usable(self, experiment: Any) -> str:
        name, number = experiment.name, experiment.experiment_id
        if experiment.lifecycle_stage != "active" and name.endswith(COMPANIONS):
            self.client.restore_experiment(number)  # its name stays blocked, and users cannot choose another
        elif experiment.lifecycle_stage != "active":
            address = (
                f"MLFLOW_TRACKING_URI={shlex.quote(sqlite_uri(database_file()))} " if self.embedded else ""
            )
            raise InputError(
                f"the experiment {name!r} was deleted in MLflow; use another name, or restore it: {address}"
                f"DO_NOT_TRACK=true {shlex.quote(sys.executable)} -m mlflow experiments restore -x {number}"
            )
        place = urlsplit(experiment.artifact_location)
        left_to_clients = is_server(self.uri) and place.scheme in ("", "file")
        if left_to_clients and not Path(unquote(place.path)).parent.is_dir():
            raise InputError(
                f"the MLflow server leaves the artifacts of {name!r} to its clients, in a folder that this "
                f"machine lacks ({place.path}); share that folder, or start the server with "
                "--serve-artifacts and use a new --experiment"
            )
        if "metahash_bench" not in experiment.tags:
            self.client.set_experiment_tag(number, "metahash_bench", "true")
        return number

    def _folder(self, artifact_uri: str) -> Path | None:
        return folder_now(artifact_uri) if self.embedded else None

    def _listing(self, name: str, read: Callable[[], list[Any]]) -> list[Any]:
        with self._guard():
            if not self.embedded:
                return read()
            if not database_file().exists():
                return []
            return remembered(f"listings/{digest(name)}", digest(database_state(), __version__), read)

    def _ours(self) -> list[tuple[str, str, bool]]:
        """The name and id of each of our experiments, and whether it was deleted."""
        client = self.client
        from mlflow.entities import ViewType

        found = client.search_experiments(ViewType.ALL, filter_string="tags.metahash_bench = 'true'")
        return [(e.name, e.experiment_id, e.lifecycle_stage != "active") for e in found]

    def _search(self, names: dict[str, str], condition: str) -> list[dict[str, Any]]:
        """In the experiments with these ids and names."""
        found, token = [], None
        while names:
            page = self.client.search_runs(list(names), condition, max_results=PAGE, page_token=token)
            found += page
            if not (token := page.token):
                break
        ours = [run for run in found if re.fullmatch("[0-9a-f]{32}", run.data.tags.get("identity", ""))]
        ours.sort(key=lambda run: run.info.end_time or 0, reverse=True)
        return [_fields(run.info, run.data) | {"experiment": names[run.info.experiment_id]} for run in ours]

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except InputError, TrackingError:
            raise
        except Exception as error:  # MLflow passes on the errors of SQLAlchemy, requests and the file system
            cause = " ".join(redact(str(error)).split())[:400]
            raise TrackingError(f"cannot use the MLflow store at {redact(self.uri)}: {cause}") from None


def _fields(info: Any, data: Any) -> dict[str, Any]:
    """Those of `Stored`."""
    check_version(f"the run {info.run_id}", int(data.tags["format"]), FORMAT_VERSION)
    is_whole = info.status in ("FINISHED", "FAILED") or "whole" in data.tags
    status = data.tags["outcome"] if is_whole else "unfinished"
    fields = {"run_id": info.run_id, "name": info.run_name, "artifact_uri": info.artifact_uri}
    fields |= {"identity": data.tags["identity"], "status": status, "reason": data.tags.get("reason", "")}
    return fields | {
        "running": info.status == "RUNNING",
        "killed": info.status == "KILLED",
        "started": info.start_time,
        **data.to_dictionary(),
    }
