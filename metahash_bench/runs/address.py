"""The tracking address, and keeping its password out of everything that is printed or stored."""

import os
from urllib.parse import unquote, urlsplit

from metahash_bench.storage import home

# MLflow reads these when it is imported; workers and the UI inherit them.
QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    # MLflow's own defaults take minutes to give up on a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "60",
}


def quiet_mlflow() -> None:
    for name, value in QUIET_MLFLOW.items():
        os.environ.setdefault(name, value)


def configured_uri() -> str | None:
    """MLFLOW_TRACKING_URI. A web address's credentials move to MLflow's own variables for them."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or None
    if uri is None or not is_server(uri):
        return uri
    parts = urlsplit(uri)
    if parts.password is not None:
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username or "")
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def worker_environment() -> dict[str, str]:
    """What a worker on another machine must know. Launchers write it to disk, so it holds no password."""
    uri = configured_uri() or ""
    shared = {"MLFLOW_TRACKING_URI": uri} if redact(uri) == uri else {}
    return {"METAHASH_HOME": str(home()), **shared}


def redact(text: str) -> str:
    # Cut by hand, because a password with an unescaped / or # is not where a URL parser looks for it.
    credentials = os.environ.get("MLFLOW_TRACKING_URI", "").partition("://")[2].rpartition("@")[0]
    password = credentials.partition(":")[2]
    for secret in filter(None, (password, unquote(password))):
        text = text.replace(f":{secret}@", ":***@")
        if len(secret) > 5:  # a shorter one would blank out ordinary words and numbers
            text = text.replace(secret, "***")
    return text
