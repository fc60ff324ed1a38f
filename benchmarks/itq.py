"""ITQ's fit and encoding beside faiss."""

from collections.abc import Iterator

import faiss
import numpy as np

import metahash_bench as mb
from benchmarks.timing import Row, race

ROWS, FEATURES, BITS, CLASSES, QUERIES = 59_000, 512, 64, 10, 1000
FAISS_ROWS = 32_768


def clustered(n: int, width: int = FEATURES, classes: int = CLASSES) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping classes whose variances fall off as 1 / rank, like those of image features."""
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=n)
    x = rng.standard_normal((n, width), np.float32)
    x += 0.6 * rng.standard_normal((classes, width), np.float32)[labels]
    axes = np.linalg.qr(rng.standard_normal((width, width)))[0]
    return x @ (axes / np.sqrt(np.arange(1, width + 1))[:, None]).astype(np.float32) + 1, labels


def rows() -> Iterator[Row]:
    x, labels = clustered(ROWS + QUERIES)

    def ours() -> np.ndarray:
        return mb.create("itq", bits=BITS).fit(x[:ROWS]).transform(x)

    def peer() -> np.ndarray:
        transform = faiss.ITQTransform(FEATURES, BITS, True)
        transform.train(x[:ROWS])
        return transform.apply(x) > 0

    ours_map, peer_map = (
        mb.evaluate(codes[ROWS:], labels[ROWS:], codes[:ROWS], labels[:ROWS]).map
        for codes in (ours(), peer())
    )
    if ours_map < peer_map - 0.005:
        raise AssertionError(f"our ITQ scores {ours_map:.4f}, below faiss's {peer_map:.4f}")
    yield race(
        f"ITQ fit and encode, {ROWS:,} x {FEATURES}, {BITS} bits",
        ours,
        {"faiss ITQTransform": peer},
        must=2,
        note=f"mAP {ours_map:.3f} against {peer_map:.3f}; faiss trains on only {FAISS_ROWS:,} rows",
    )
