"""`choose` on a catalogue of 100,000 embeddings."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.itq import clustered
from benchmarks.sweep import python
from benchmarks.timing import Row

ROWS, WIDTH, CLASSES = 100_000, 384, 100


def rows() -> Iterator[Row]:
    x, y = clustered(ROWS, WIDTH, CLASSES)
    with tempfile.TemporaryDirectory() as home:
        np.savez(path := Path(home, "catalogue.npz"), x=x, y=y)
        taken = python(home, "-m", "metahash_bench", "choose", str(path))
    yield Row(f"choose on {ROWS:,} x {WIDTH} embeddings", "a limit of three minutes", taken, 180.0, 1)
