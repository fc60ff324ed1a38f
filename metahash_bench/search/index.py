"""A stored search index of image files."""

import copy
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from metahash_bench.data.images.collection import ArrayImages, FileImages, Images
from metahash_bench.data.images.decoding import read_image, to_rgb
from metahash_bench.data.images.metadata import upright
from metahash_bench.errors import InputError
from metahash_bench.limits import Count, check, within
from metahash_bench.metrics.packing import pack
from metahash_bench.search.adding import Added, add_pending
from metahash_bench.search.encoder import Encoder, is_fitted
from metahash_bench.search.files import absolute, list_files, read_folder
from metahash_bench.search.hamming import hamming_index
from metahash_bench.search.snapshot import Snapshot, as_stored, check_unused
from metahash_bench.spec import Extractor

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher

Query = str | Path | Image.Image

_VALUES_PER_BLOCK = 2**22


@dataclass(frozen=True)
class Match:
    """`distance` counts differing bits. `feature_distance` is Euclidean, and set by re-ranking only."""

    path: Path
    distance: int
    feature_distance: float | None = None


class ImageIndex:
    """Opens the index in `folder`. The hasher, the backbone and the features load when first needed.

    `backbone` is as in `mb.load`.
    """

    def __init__(self, folder: str | Path, backbone: Any = None) -> None:
        self._backbone = backbone
        self._trained_on: list[Path] = []
        self._use(Snapshot.read(absolute(folder)))

    @classmethod
    def create(
        cls,
        folder: str | Path,
        hasher: "Hasher",
        extractor: Extractor | None = None,
        *,
        train: str | Path | None = None,
    ) -> Self:
        """Start an empty index in a new or empty folder.

        With `train`, the hasher is first fitted on that folder of images: class folders, if it is supervised.
        The extractor defaults to DINOv2-S at 112 px; a fine-tuned hasher takes none.
        """
        folder = absolute(folder)
        check_unused(folder)
        dataset = None if train is None else read_folder(absolute(train), hasher.supervised)
        encoder = Encoder.of(hasher, extractor, dataset)
        if dataset is not None:
            encoder.fit(dataset)
        elif is_fitted(hasher):
            encoder.check()
        else:
            raise InputError("the hasher is not fitted; fit it, or pass train=FOLDER")
        Snapshot.create(folder, hasher, asdict(encoder.extractor) if encoder.extractor else None)
        index = cls(folder)
        index._encoder = replace(encoder, hasher=copy.deepcopy(hasher))
        index._trained_on = [] if train is None else [absolute(train)]
        return index

    def __len__(self) -> int:
        return len(self._snapshot.catalogue)

    def __contains__(self, file: str | Path) -> bool:
        """Whether an image with this file's content is indexed."""
        return bool(len(self._snapshot.catalogue.copies(Path(file))))

    def __repr__(self) -> str:
        features = self.extractor.label if self.extractor else "a fine-tuned backbone"
        return f"{len(self):,} images as {self.bits}-bit {self._snapshot.header.method} codes of {features}"

    @property
    def bits(self) -> int:
        return self._snapshot.header.bits

    @property
    def extractor(self) -> Extractor | None:
        settings = self._snapshot.header.extractor
        return None if settings is None else Extractor(**settings)

    @property
    def hasher(self) -> "Hasher":
        return self._encoder.hasher

    def path(self, row: int) -> Path:
        """The file behind a row number from `search_codes`."""
        check("row", row, Annotated[int, within(0, len(self) - 1)])
        return Path(self._snapshot.path(row))

    def add(self, *sources: str | Path) -> Added:
        """Index image files and folders of them. Known files are skipped, or refreshed if they changed."""
        if not sources:
            raise InputError("name at least one image or folder to add")
        paths = list_files(sources)
        images = FileImages(paths, absolute(sources[0]))
        snapshot = self._snapshot.latest()
        known = dict(zip(snapshot.catalogue.paths(), snapshot.catalogue.fingerprints.tolist(), strict=True))
        keys = images.row_keys().tolist()
        rows = [row for row, path in enumerate(paths) if known.get(path) != keys[row] or not keys[row]]
        pending, skipped = [paths[row] for row in rows], {}
        if pending:
            folders = self._trained_on + [folder for folder in map(absolute, sources) if folder.is_dir()]
            if 100 * len(pending) < len(paths):  # extracting so few is quicker than looking for a cache
                folders = []
            skipped = add_pending(snapshot, self._encoder, pending, images.take(rows), folders)
        self._use(snapshot.latest())
        was_known = [path in known for row, path in enumerate(pending) if row not in skipped]
        return Added(was_known.count(False), sum(was_known), len(paths) - len(rows), list(skipped.values()))

    def repair(self) -> Added:
        """Extract again the features that no longer match their checksums."""
        rows = np.arange(len((snapshot := self._snapshot.latest()).catalogue))
        blocks = np.split(rows, range(4096, len(rows), 4096)) if len(rows) else []
        paths = [
            snapshot.path(row) for block in blocks for row in block[~snapshot.checked_features(block)[1]]
        ]
        skipped = (
            add_pending(snapshot, self._encoder, paths, FileImages(paths, snapshot.folder), [])
            if paths
            else {}
        )
        self._use(snapshot.latest())
        return Added(0, len(paths) - len(skipped), len(rows) - len(paths), list(skipped.values()))

    def prune(self) -> int:
        """Forget the images whose files no longer exist, and count them. Later rows move up."""
        snapshot, removed = self._snapshot.prune()
        self._use(snapshot)
        return removed

    def search(
        self, image: Query, k: int = 10, *, rerank: bool = False, candidates: int | None = None
    ) -> list[Match]:
        """The `k` nearest images by Hamming distance; ties come in row order.

        `rerank` takes the nearest `candidates` (10 × k, at least 1,000) and orders them by feature distance.
        """
        check("k", k, Count)
        if candidates is not None and not rerank:
            raise InputError("candidates applies only with rerank=True")
        candidates = max(10 * k, 1000) if candidates is None else candidates
        check("candidates", candidates, Annotated[int, within(int(k))])
        if not len(self):
            raise InputError(f"the index {self._snapshot.folder} is empty; add images to it")
        code, features = self._describe(image, rerank)
        (distances,), (rows,) = self._hamming.search(code, candidates if rerank else k)
        if features is None:
            return [Match(self.path(row), int(bits)) for row, bits in zip(rows, distances, strict=True)]
        gaps = self._feature_distances(features, rows)
        best = np.argsort(gaps, kind="stable")[:k]
        return [Match(self.path(rows[i]), int(distances[i]), float(gaps[i])) for i in best]

    def search_codes(self, codes: ArrayLike, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Hamming distances and rows, each (queries, min(k, len(self))), for bool, 0/1 or ±1 codes."""
        check("k", k, Count)
        packed = pack(codes)
        if (bits := np.shape(codes)[1]) != self.bits:
            raise InputError(f"the index holds codes of {self.bits} bits, not {bits}; pass one value per bit")
        return self._hamming.search(packed, k)

    def _use(self, snapshot: Snapshot) -> None:
        self._snapshot, self._hamming = snapshot, hamming_index(snapshot.catalogue.codes)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder.of(self._snapshot.load_hasher(self._backbone), self.extractor)

    def _describe(self, image: Query, with_features: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """The query's packed code and features. A copy of an indexed file needs no model."""
        images: Images
        if isinstance(image, Image.Image):
            images = ArrayImages(np.asarray(to_rgb(upright(image)))[None])
        elif isinstance(image, str | Path):
            file = Path(image).expanduser()
            read_image(file, 8)  # a wrong path fails before the model has taken seconds to load
            if len(row := self._snapshot.catalogue.copies(file)[:1]):
                return self._snapshot.catalogue.codes[row], self._snapshot.features(
                    row
                ) if with_features else None
            images = FileImages([file], file.parent)
        else:
            raise InputError(f"a query is a path or a PIL image, not a {type(image).__name__}")
        features = self._encoder.features(images)
        return pack(self._encoder.codes(features)), as_stored(features) if with_features else None

    def _feature_distances(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        step = max(1, _VALUES_PER_BLOCK // query.size)
        blocks = (self._snapshot.features(rows[start : start + step]) for start in range(0, len(rows), step))
        return np.concatenate([np.linalg.norm(block - query.astype(np.float32), axis=1) for block in blocks])
