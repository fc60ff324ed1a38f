"""MLflow's UI, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

from metahash_bench.errors import InputError
from metahash_bench.runs.address import redact
from metahash_bench.runs.database import database_file, sqlite_uri
from metahash_bench.runs.tracking import Tracker

HOST = "127.0.0.1"


def check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(
            f"cannot serve on port {port} ({cause}); choose another with --port, or PORT= for make"
        ) from error


def serve(tracker: Tracker, port: int, page: str) -> None:
    """Until Ctrl-C or SIGTERM. The address is printed once it answers.

    MLflow logs an error for each artifact that it then serves well, so its output is shown only if it stops.
    """
    # The store's address goes by environment, since other users can read a command line.
    stores = ("metahash://", sqlite_uri(database_file())) if tracker.embedded else (tracker.uri,) * 2
    settings = dict(zip(("MLFLOW_BACKEND_STORE_URI", "MLFLOW_REGISTRY_STORE_URI"), stores, strict=True))
    settings |= {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "METAHASH_HOME": str(database_file().parent)}
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    command += ["--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log) as server,
    ):
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.2)
            if server.poll() is None:
                print(f"MLflow UI: http://{HOST}:{port}/{page}", flush=True)
            server.wait()
        except KeyboardInterrupt:
            server.terminate()
            return
        log.seek(0)
        raise OSError(f"MLflow's server stopped: {redact(' '.join(log.read().split()))[-400:]}")


def _answers(port: int) -> bool:
    with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
        return True
    return False
