"""What each format says about an array before it is read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Stored(NamedTuple):
    read: Callable[[], np.ndarray]
    memory: int = 0  # the bytes that reading takes; none if the array is mapped
