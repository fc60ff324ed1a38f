"""Interleaved timing of our code beside its peers."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    ours_seconds: float
    peer_seconds: float
    must: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.ours_seconds

    @property
    def missed(self) -> bool:
        return self.must is not None and self.ratio < self.must


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def race(
    work: str,
    ours: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
    *,
    must: float | None = None,
    rounds: int = 3,
    note: str = "",
) -> Row:
    """Time all contenders in turn, `rounds` times, and compare our median with the fastest peer's.

    The caller has already checked that they agree, which also warms them up.
    """
    calls = [ours, *peers.values()]
    times = [[seconds(call) for call in calls] for _ in range(rounds)]
    ours_seconds, *peer_seconds = map(statistics.median, zip(*times, strict=True))
    (fastest, peer), *slower = sorted(zip(peer_seconds, peers, strict=True))
    notes = [note, *(f"{name} {value:.3g} s" for value, name in slower)]
    return Row(work, peer, ours_seconds, fastest, must, "; ".join(filter(None, notes)))
