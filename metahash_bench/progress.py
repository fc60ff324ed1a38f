"""One progress display: a bar on a terminal, an occasional plain line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

LOG_INTERVAL_SECONDS = 30

_hidden = ContextVar("hidden", default=False)


class _Lines(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None and time.time() - getattr(self, "start_t", time.time()) >= LOG_INTERVAL_SECONDS:
            print(self, file=sys.stderr, flush=True)
        return False


def say(message: str) -> None:
    """One line on stderr."""
    print(" ".join(message.split()), file=sys.stderr)


def progress(description: str, total: int, unit: str, initial: int = 0) -> tqdm:
    """A context manager with `update(n)`. Work that takes under a second shows nothing."""
    common: dict[str, Any] = {"desc": description, "total": total, "unit": unit, "initial": initial}
    common["disable"] = _hidden.get()
    if sys.stderr.isatty():
        return tqdm(**common, delay=1, leave=False, dynamic_ncols=True, smoothing=0.05)
    line = "{desc}: {n_fmt}/{total_fmt} {unit}s, {remaining} left"
    return _Lines(**common, leave=False, bar_format=line, mininterval=LOG_INTERVAL_SECONDS, miniters=1)


@contextmanager
def hidden_progress() -> Iterator[None]:
    """For work that is part of something with a display of its own."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)
