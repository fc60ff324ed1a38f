"""Intervals over seeds, and the paired test between two methods."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from scipy.special import stdtr, stdtrit

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    """A mean and the half width of its 95% t interval. What the values cannot give is NaN."""

    mean: float
    margin: float
    count: int


@dataclass(frozen=True)
class Difference:
    """A difference and its two-sided p, which is NaN when nothing can be tested."""

    gap: Estimate
    p: float

    @property
    def is_lead(self) -> bool:
        return self.gap.mean > 0 and self.p < ALPHA


def _critical(count: float) -> float:
    return float(stdtrit(count - 1, 1 - ALPHA / 2))


def estimate(values: Iterable[float]) -> Estimate:
    known = [value for value in values if math.isfinite(value)]
    count = len(known)
    mean = math.fsum(known) / count if count else math.nan
    if count < 2:
        return Estimate(mean, math.nan, count)
    variance = math.fsum((value - mean) ** 2 for value in known) / (count - 1)
    return Estimate(mean, _critical(count) * math.sqrt(variance / count), count)


def paired_test(first: Mapping[Hashable, float], second: Mapping[Hashable, float]) -> Difference:
    """Student's paired t test of `first - second` over the keys that both have."""
    pairs = [(score, second[key]) for key, score in first.items() if key in second]
    gap = estimate(a - b for a, b in pairs)
    # Seeds that change neither score are one observation repeated, and say nothing about noise.
    if len(set(pairs)) < 2:
        return Difference(Estimate(gap.mean, math.nan, gap.count), math.nan)
    if gap.margin == 0:
        return Difference(gap, float(gap.mean == 0))
    t = gap.mean / gap.margin * _critical(gap.count)
    return Difference(gap, float(2 * stdtr(gap.count - 1, -abs(t))))


def unpaired_test(first: Estimate, second: Estimate) -> Difference:
    """Welch's t test, for scores that share no split."""
    sides, gap = (first, second), first.mean - second.mean
    errors = [(side.margin / _critical(side.count)) ** 2 for side in sides]
    if not sum(errors) > 0:
        return Difference(Estimate(gap, math.nan, 0), math.nan)
    freedom = sum(errors) ** 2 / sum(e**2 / (side.count - 1) for e, side in zip(errors, sides, strict=True))
    error, count = math.sqrt(sum(errors)), min(first.count, second.count)
    p = float(2 * stdtr(freedom, -abs(gap) / error))
    return Difference(Estimate(gap, _critical(freedom + 1) * error, count), p)
