"""What `choose` compares, and which of it to ship."""

import io
import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from metahash_bench.data.matrix import take_rows
from metahash_bench.metrics.packing import pack_flags
from metahash_bench.runs.artifacts import CODES, Fit
from metahash_bench.runs.inputs import Inputs
from metahash_bench.search.defaults import SUPERVISED, code_weight, settings_for
from metahash_bench.search.hamming import hamming_index
from metahash_bench.search.quantized import QuantizedIndex

SIZES = (4, 8, 32)  # bytes
ENOUGH = 0.95  # of float, on every kind of query
AS_GOOD = 0.02
FAST_ENOUGH = 1000  # queries a second
TIMED_QUERIES, TIMED_ITEMS = 200, 100_000


@dataclass(frozen=True)
class Option:
    """Shares of float's precision@10: on known and on new classes, or on all queries alone."""

    method: str
    bits: int | None
    size: int  # bytes for each item
    plain: tuple[float, ...]
    reranked: tuple[float, ...]
    speed: float

    def quality(self, rerank: bool) -> float:
        """A gain on one kind of query makes up for a loss on the other only while that loss is small."""
        shares = self.reranked if rerank else self.plain
        return sum(shares) / len(shares) if min(shares) >= ENOUGH else min(shares)


def grids(classes: int, limit: int | None) -> list[list[str]]:
    """Each as the index would build and search it."""
    sizes = SIZES if limit is None else sorted({*(size for size in SIZES if size < limit), min(limit, 128)})
    found = [
        ["method=float,sign,rabitq"],
        ["method=itq,pq", f"bits={','.join(str(8 * size) for size in sizes)}"],
    ]
    for bits in (8 * size for size in sizes if classes > 1):
        settings = settings_for(SUPERVISED, bits, classes)
        weight = f"protocol.code_weight={code_weight(bits, settings['spare_bits'])}"
        found.append(
            [
                f"method={SUPERVISED}",
                f"bits={bits}",
                weight,
                *(f"method.{k}={v}" for k, v in settings.items()),
            ]
        )
    return found


def shares(measures: dict[str, float], floats: dict[str, float], stage: str) -> tuple[float, ...]:
    names = [f"precision_at_10_{kind}" for kind in ("seen", "unseen")]
    names = names if all(name in floats for name in names) else ["precision_at_10"]
    return tuple(measures[name + stage] / floats[name] if floats[name] else 1.0 for name in names)


def speed(fit: Fit, inputs: Inputs) -> float:
    """Queries a second for the ten nearest codes, in one batch. A large database is scaled up from a part."""
    hasher, split, x = fit.hasher(), inputs.split, inputs.features.rows("auto")
    queries, count = (
        take_rows(x, np.resize(split.queries, TIMED_QUERIES)),
        min(len(split.database), TIMED_ITEMS),
    )
    scan: Any
    if hasher.lossless:
        (scan := hasher.index()).add(take_rows(x, split.database[:count]))
    else:
        packed = np.load(io.BytesIO(fit.files[CODES]))["database"][:count]
        scan = QuantizedIndex(hasher, packed) if hasher.ranks_by_value else hamming_index(packed)
    asked, best = (
        queries if hasher.ranks_by_value else pack_flags(hasher.transform(queries), "codes"),
        math.inf,
    )
    for _ in range(3):
        start = time.perf_counter()
        scan.search(asked, 10)
        if (best := min(best, time.perf_counter() - start)) > 0.5:
            break
    return len(queries) / best * count / len(split.database)


def recommended(options: list[Option], limit: int | None, may_rerank: bool) -> tuple[Option, bool]:
    """The smallest option that is about as good as the best, and whether to re-rank.

    The features themselves need no training, so they win wherever they are as good and quick enough.
    """
    ways = [
        (option, rerank)
        for option in options
        for rerank in (False, True)[: 1 + may_rerank]
        if option.size <= (limit or math.inf)
    ]
    best = max(option.quality(rerank) for option, rerank in ways)
    good = [(option, rerank) for option, rerank in ways if option.quality(rerank) >= best - AS_GOOD]
    exact = [way for way in good if way[0].method == "float" and way[0].speed >= FAST_ENOUGH]
    return min(exact or good, key=lambda way: (way[0].size, way[1], -way[0].quality(way[1])))
