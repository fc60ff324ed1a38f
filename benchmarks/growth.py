"""How the time and memory of a fit grow with the classes, the features and the bits.

Each method is fitted at one size and at four times that size. Linear growth would take four times as long,
and the goal allows half as much again. The row shows the method that grows fastest. Deep methods take 40
steps.
"""

import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import metahash_bench as mb
from benchmarks.timing import Row, seconds

BASE = {"classes": 100, "width": 128, "bits": 64}
SIZES = {"classes": (2500, 10_000), "width": (1024, 4096), "bits": (256, 1024)}
ROWS = {"classes": 20_000, "width": 4000, "bits": 4000}
NOTICEABLE_SECONDS = 2


def rows() -> Iterator[Row]:
    for axis, sizes in SIZES.items():
        found, skipped = {}, []
        # Nothing without labels sees the classes.
        for name in (name for name in mb.list_methods() if axis != "classes" or mb.create(name).supervised):
            try:
                _fit(name, 400, **BASE)
                found[name] = [_fit(name, ROWS[axis], **BASE | {axis: size}) for size in sizes[::-1]][::-1]
            except mb.Unsupported:
                skipped.append(name)
        slow = {name: own for name, own in found.items() if own[1][0] > NOTICEABLE_SECONDS} or found
        worst = max(slow, key=lambda name: slow[name][1][0] / slow[name][0][0])
        each = ", ".join(
            f"{name} {small:.1f} → {large:.1f} s, {mb_:.0f} MB"
            for name, ((small, _), (large, mb_)) in slow.items()
        )
        yield Row(
            f"Fit with {axis} from {sizes[0]:,} to {sizes[1]:,}: {worst}",
            "four times its smaller fit",
            found[worst][1][0],
            4 * found[worst][0][0],
            must=1 / 1.5,
            note=f"{each}; the others take under {NOTICEABLE_SECONDS} s; "
            f"declined: {', '.join(skipped) or 'none'}",
        )


def _fit(name: str, count: int, classes: int, width: int, bits: int) -> tuple[float, float]:
    """The seconds, and the megabytes by which the process grew."""
    rng, y = np.random.default_rng(0), np.arange(count) % classes
    x = rng.standard_normal((classes, width), np.float32)[y] + rng.standard_normal((count, width), np.float32)
    hasher = mb.create(name, bits=bits, **{"steps": 40} if isinstance(mb.create(name), mb.DeepHasher) else {})
    sizes, ended = [_resident()], threading.Event()

    def watch() -> None:
        while not ended.wait(0.02):
            sizes.append(_resident())

    threading.Thread(target=watch, daemon=True).start()
    try:
        return seconds(lambda: hasher.fit(x, y)), max(sizes) - sizes[0]
    finally:
        ended.set()


def _resident() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6
