"""Compiling with numba, with its cache wherever a folder for that can be written."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # a read-only install without a home
            return njit(nogil=True, **options)(function)

    return decorate
