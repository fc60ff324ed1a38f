"""From queries by path, image or vector to their codes and features."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from metahash_bench.data.images.collection import Images
from metahash_bench.data.images.decoding import read_image, to_rgb
from metahash_bench.data.images.fingerprints import fingerprint
from metahash_bench.data.images.metadata import upright
from metahash_bench.errors import InputError
from metahash_bench.search.encoder import Encoder
from metahash_bench.search.items import vectors_of
from metahash_bench.search.snapshot import Snapshot

Query = str | Path | Image.Image | np.ndarray
Queries = Sequence[Query] | Images | np.ndarray


class _Given(Images):
    """Paths and open images, mixed."""

    def __init__(self, images: Sequence[Path | Image.Image]) -> None:
        super().__init__(len(images))
        self._images = images

    def read(self, index: int, side: int | None = None) -> Image.Image:
        image = self._images[self._rows[index]]
        return read_image(image, side) if isinstance(image, Path) else to_rgb(upright(image))

    def name(self, index: int) -> str:
        return str(self._images[self._rows[index]])

    def _fingerprints(self) -> np.ndarray:
        keys = (fingerprint(image.read_bytes()) if isinstance(image, Path) else 0 for image in self._images)
        return np.fromiter(keys, np.uint64)


def described(
    queries: Queries, snapshot: Snapshot, encoder: Callable[[], Encoder], with_features: bool, check: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Packed codes and features. A copy of an indexed image needs no model, and gets features if asked."""
    data, catalogue = _gathered(queries), snapshot.catalogue
    if isinstance(data, np.ndarray):
        if check:
            encoder().check_vectors(data, snapshot.header.length)
        return encoder().packed(data), data
    keys = data.row_keys()
    held = np.flatnonzero(np.isin(catalogue.fingerprints, keys[keys != 0]))[::-1]
    by_key = dict(zip(catalogue.fingerprints[held].tolist(), held.tolist(), strict=True))
    rows = np.array([by_key.get(key, -1) for key in keys.tolist()])
    codes, features = catalogue.codes[rows], np.zeros((len(rows), snapshot.header.feature_width), np.float32)
    if with_features and (rows >= 0).any():
        features[rows >= 0] = snapshot.features(rows[rows >= 0])
    if len(others := np.flatnonzero(rows < 0)):
        features[others] = encoder().features(data.take(others))
        codes[others] = encoder().packed(features[others])
    return codes, features


def _gathered(queries: Queries) -> Images | np.ndarray:
    if isinstance(queries, Images):
        return queries
    if isinstance(queries, str | Path | Image.Image) or not len(queries):
        raise InputError("give a list of one or more queries")
    if isinstance(queries, np.ndarray) and queries.dtype.kind not in "OTU":
        return vectors_of(queries)
    if not all(isinstance(query, str | Path | Image.Image) for query in queries):
        if any(isinstance(query, str | Path | Image.Image) or np.ndim(query) != 1 for query in queries):
            raise InputError("a query is a path or a PIL image, or all of them are vectors")
        return vectors_of(np.stack(queries))  # type: ignore[arg-type]
    images = [query if isinstance(query, Image.Image) else Path(str(query)).expanduser() for query in queries]
    for image in images:  # a wrong path fails before the model has taken seconds to load
        if isinstance(image, Path):
            read_image(image, 8)
    return _Given(images)
