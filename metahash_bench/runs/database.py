"""The embedded MLflow database: made whole or not at all, and at home wherever its folder is moved."""

import re
import shutil
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from metahash_bench.storage import home, stamp


def database_file() -> Path:
    return home() / "mlflow.db"


def sqlite_uri(path: Path) -> str:
    from sqlalchemy.engine import URL

    return URL.create("sqlite", database=str(path)).render_as_string()


def open_database() -> Any:
    """An MLflow client. The caller holds a lock: two processes that create the tables at once both crash."""
    from mlflow import MlflowClient

    path = database_file()
    if path.exists() and path.stat().st_size:
        try:
            return MlflowClient(sqlite_uri(path))
        except Exception:
            if (home() / "artifacts").exists():
                raise
            shutil.copy(path, path.with_suffix(".db.unusable"))  # it never held a run, so it is made anew
    # MLflow creates its tables in many steps, and cannot continue after an interruption.
    shutil.rmtree(scratch := home() / ".new-database", ignore_errors=True)
    scratch.mkdir()
    MlflowClient(sqlite_uri(scratch / path.name))
    with closing(sqlite3.connect(scratch / path.name)) as new, closing(sqlite3.connect(path)) as target:
        new.backup(target)
    shutil.rmtree(scratch, ignore_errors=True)
    return MlflowClient(sqlite_uri(path))


def database_state() -> str:
    """Changes with every transaction, which SQLite counts in the file's header."""
    path = database_file()
    (file := _kept_open(path, path.stat().st_ino)).seek(0)
    return file.read(100).hex() + stamp(*sorted(home().glob(f"{path.name}*")))


@cache
def _kept_open(path: Path, _inode: int) -> BinaryIO:
    """Closing it would free the locks that SQLite holds on the file in this process."""
    return path.open("rb", buffering=0)


def folder_now(artifact_uri: str) -> Path | None:
    """Where a run's artifacts are. MLflow keeps the absolute path that they had, and cannot change it."""
    ours = re.fullmatch(r"file:.*/(artifacts/[0-9a-f]{32}/[0-9a-f]{32}/artifacts)", artifact_uri)
    return home() / ours[1] if ours else None


def home_store(store_uri: str, artifact_uri: str | None = None) -> Any:
    """MLflow's plug-in for the address metahash://, with which the UI finds the artifacts of a moved home."""
    from mlflow.entities import Run, RunInfo
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    class HomeStore(SqlAlchemyStore):
        def get_run(self, run_id: str) -> Run:
            info = (run := super().get_run(run_id)).info.to_proto()
            if folder := folder_now(info.artifact_uri):
                info.artifact_uri = folder.as_uri()
            return Run(RunInfo.from_proto(info), run.data, run.inputs, run.outputs)

    return HomeStore(sqlite_uri(database_file()), artifact_uri or (home() / "artifacts").as_uri())
