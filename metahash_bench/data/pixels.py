"""Raw pixels as features."""

import numpy as np


def flatten(pixels: np.ndarray, grey: bool) -> np.ndarray:
    """uint8 (n, side, side, 3) to float32 rows in [0, 1]."""
    values = pixels.astype(np.float32)
    if grey:
        values = (values[..., 0] + values[..., 1] + values[..., 2]) / 3  # type: ignore[assignment]
    return values.reshape(len(pixels), -1) / 255
