"""`make bench`: time each piece of work beside its peer, on an otherwise idle machine."""

import argparse
import sys
from importlib import import_module

from benchmarks.record import GROUPS, record
from metahash_bench.progress import hidden_progress


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, help="the others keep their rows in results.csv")
    missed = False
    for group in parser.parse_args().only or GROUPS:
        rows = []
        with hidden_progress():
            for row in import_module(f"benchmarks.{group}").rows():
                verdict = f"  BELOW {row.must:.3g}x" if row.missed else ""
                times = f"{row.ours_seconds:.3g} s against {row.peer_seconds:.3g} s for {row.peer}"
                print(
                    f"{row.ratio:7.2f}x  {row.work}: {times}{verdict}\n{'':10}{row.note}".rstrip(), flush=True
                )
                rows.append(row)
                missed |= row.missed
        record(group, rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
