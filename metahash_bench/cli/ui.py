"""`metahash-bench ui`"""

import os
import sys
from argparse import ArgumentParser, Namespace

from metahash_bench.errors import check_number


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=5000, help="on 127.0.0.1; default: 5000")


def run(args: Namespace) -> None:
    from metahash_bench.bench.address import is_server
    from metahash_bench.bench.store import DEFAULT_EXPERIMENT, Store

    check_number("--port", args.port, 1, 65535, whole=True)
    store = Store()
    store.close_abandoned()
    if is_server(store.uri):
        print(f"The runs are on the MLflow server at {store.uri}")
        return
    print(f"MLflow UI: http://127.0.0.1:{args.port}/{store.ui_path(DEFAULT_EXPERIMENT)}", flush=True)
    # The address goes by environment, since other users can read a command line.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = ["--host", "127.0.0.1", "--port", str(args.port), "--workers", "1", "--no-serve-artifacts"]
    quiet = ["--uvicorn-opts", "--log-level warning"]
    os.execve(
        sys.executable, [sys.executable, "-m", "mlflow", "server", *options, *quiet], os.environ | settings
    )
