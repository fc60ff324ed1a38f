"""Writing the results and their report."""

from pathlib import Path

import pandas as pd

from metahash_bench.report.escape import csv_text
from metahash_bench.storage import write_atomically


def write_results(results: pd.DataFrame, path: Path) -> None:
    """Write one row for each run, with every digit of its scores."""
    write_atomically(path, csv_text(results))
