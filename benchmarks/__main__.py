"""`make bench`: time each piece of work beside its peer, on an otherwise idle machine."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd

from metahash_bench.progress import hidden_progress

GROUPS = ("scoring", "meta_step", "fit", "extraction", "itq", "growth", "search", "sweep", "store")
RESULTS = Path(__file__).with_name("results.csv")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, help="print these, and leave results.csv alone")
    args = parser.parse_args()
    table, missed = [], 0
    for group in args.only or GROUPS:
        with hidden_progress():
            for row in import_module(f"benchmarks.{group}").rows():
                met = row.must is None or row.ratio >= row.must
                missed += not met
                verdict = "" if met else f"  BELOW {row.must:.3g}x"
                times = f"{row.ours_seconds:.3g} s against {row.peer_seconds:.3g} s for {row.peer}"
                print(
                    f"{row.ratio:7.2f}x  {row.work}: {times}{verdict}\n{'':10}{row.note}".rstrip(), flush=True
                )
                table.append((row.work, row.peer, row.ours_seconds, row.peer_seconds, row.ratio))
    if not args.only:
        columns = ["work", "peer", "ours_seconds", "peer_seconds", "ratio"]
        pd.DataFrame(table, columns=columns).to_csv(RESULTS, index=False, float_format="%.4g")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
