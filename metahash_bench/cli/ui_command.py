"""`metahash-bench ui`"""

import os
import sys
from argparse import ArgumentParser, Namespace
from typing import Annotated

from metahash_bench.limits import check, within


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=5000, help="on 127.0.0.1; default: 5000")


def run(args: Namespace) -> None:
    from metahash_bench.runs.address import is_server
    from metahash_bench.runs.database import database_file, sqlite_uri
    from metahash_bench.runs.tracking import DEFAULT_EXPERIMENT, Tracker

    check("--port", args.port, Annotated[int, within(1, 65535)])
    tracker = Tracker()
    tracker.client.search_experiments(max_results=1)  # a store that cannot be used says so in one line
    for experiment in tracker.reportable():
        tracker.close_abandoned(experiment)
    if is_server(tracker.uri):
        print(f"The runs are on the MLflow server at {tracker.uri}")
        return
    number = tracker.experiments().get(DEFAULT_EXPERIMENT)
    page = f"experiments/{number}/runs?workflowType=machine_learning" if number else "experiments"
    print(f"MLflow UI: http://127.0.0.1:{args.port}/#/{page}", flush=True)
    # The address goes by environment, since other users can read a command line.
    stores = ("metahash://", sqlite_uri(database_file())) if tracker.embedded else (tracker.uri,) * 2
    settings = dict(zip(("MLFLOW_BACKEND_STORE_URI", "MLFLOW_REGISTRY_STORE_URI"), stores, strict=True))
    settings |= {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "METAHASH_HOME": str(database_file().parent)}
    options = ["--host", "127.0.0.1", "--port", str(args.port), "--workers", "1", "--no-serve-artifacts"]
    quiet = ["--uvicorn-opts", "--log-level warning"]
    os.execve(
        sys.executable, [sys.executable, "-m", "mlflow", "server", *options, *quiet], os.environ | settings
    )
