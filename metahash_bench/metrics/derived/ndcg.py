from functools import lru_cache

import numpy as np

from metahash_bench.metrics.ranking import Ranking
from metahash_bench.registry import register_metric


@register_metric("ndcg")
def ndcg(ranking: Ranking) -> np.ndarray:
    """Normalised discounted cumulative gain, with a gain of 1 for each relevant item."""
    total = _summed_discounts(ranking.k)
    # Each place of a tie holds a relevant item with the same chance.
    gain = ranking.chance * (total[ranking.ahead + ranking.inside] - total[ranking.ahead])
    return gain.sum(axis=1) / total[np.minimum(ranking.relevant.sum(axis=1), ranking.k)]


@lru_cache(2)
def _summed_discounts(k: int) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(2, k + 2)))])
