"""The hasher that an index gets unless it is given one, and how its candidates are ordered."""

import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher

BITS = 256
CANDIDATES = 200  # the fewest that a query re-ranks
CLASS_BITS = 32
CLASS_WEIGHT = 0.16  # what agreeing in every bit that labels trained is worth, in mean cosine distances
ROWS_PER_BIT = 4
SUPERVISED = "metahash_plus"


def default_method(classes: int, rows: int, width: int, bits: int) -> str:
    """Principal axes need ample rows. Random planes need none."""
    return SUPERVISED if classes > 1 else "itq" if rows >= ROWS_PER_BIT * bits and width >= bits else "lsh"


def settings_for(method: str, bits: int, classes: int) -> dict[str, Any]:
    """Most bits keep the features' similarity, which is all that classes added later have."""
    if method != SUPERVISED:
        return {}
    return {"spare_bits": max(bits - max(CLASS_BITS, 5 * int(math.log2(max(classes, 1)))), 0)}


def code_weight(bits: int, spare_bits: int | None) -> float:
    """Of a supervised method's codes. Their agreement, from −1 to 1, counts this much beside the cosine."""
    return round(CLASS_WEIGHT * bits / max(bits - (spare_bits or 0), 1), 3)


def searching(hasher: Hasher, rerank: bool, spread: float) -> dict[str, Any]:
    """For the header of a new index."""
    weight = code_weight(hasher.bits, hasher.get_params().get("spare_bits")) if hasher.supervised else 0.0
    return {
        "by_value": hasher.ranks_by_value,
        "rerank": rerank,
        "distance": "cosine",
        "code_weight": weight * spread,
    }
