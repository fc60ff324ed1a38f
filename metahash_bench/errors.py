"""The errors that users see as one line, and the checks that raise them."""

import math
from collections.abc import Collection
from numbers import Integral, Real

MAX_BITS = 1024


class InputError(ValueError):
    """Data or settings are wrong. The message names the cause and the valid choices."""


class Unsupported(InputError):
    """A method cannot run on this data or bit count. A sweep shows the run as skipped."""


class Diverged(RuntimeError):
    """Training produced a NaN or infinite value, so there is nothing to score."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(value == choice for choice in choices):
        raise InputError(f"unknown {name} {value!r}; choose from: {', '.join(map(str, choices))}")


def check_number(
    name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    """Require a finite number with `low <= value <= high`."""
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and low <= number <= high:
            return
    limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
    raise InputError(f"{name} must be a {'whole ' if whole else ''}number {limits}, not {value!r}")
