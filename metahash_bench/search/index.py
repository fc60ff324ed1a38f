"""A stored search index of images or vectors."""

import copy
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.collection import FileImages
from metahash_bench.errors import InputError
from metahash_bench.limits import Count, within
from metahash_bench.limits import check as check_value
from metahash_bench.metrics.packing import pack
from metahash_bench.search.adding import Added, add_items, add_pending
from metahash_bench.search.defaults import searching
from metahash_bench.search.encoder import Encoder, default_hasher, is_fitted
from metahash_bench.search.files import absolute, cached, read_training
from metahash_bench.search.hamming import hamming_index
from metahash_bench.search.items import Items, read_items, vectors_of
from metahash_bench.search.quantized import QuantizedIndex
from metahash_bench.search.queries import Queries, Query, described
from metahash_bench.search.snapshot import Snapshot, as_stored, check_unused
from metahash_bench.spec import Extractor

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher

_PAIRS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Match:
    """`distance` counts differing bits, where codes are compared so. Re-ranking sets `feature_distance`."""

    path: Path | None
    distance: int | None
    feature_distance: float | None = None
    id: str | None = None


class ImageIndex:
    """Opens the index in `folder`. The hasher, the backbone and the features load when first needed.

    `backbone` is as in `mb.load`.
    """

    def __init__(self, folder: str | Path, backbone: Any = None) -> None:
        self._backbone = backbone
        self._trained_on: Dataset | None = None
        self._use(Snapshot.read(absolute(folder)))

    @classmethod
    def create(
        cls,
        folder: str | Path,
        hasher: "Hasher | None" = None,  # noqa: UP037 (unquoted, it breaks inspect.signature)
        extractor: Extractor | None = None,
        *,
        train: str | Path | Dataset | None = None,
        rerank: bool = True,
    ) -> Self:
        """Start an empty index in a new or empty folder.

        With `train`, the hasher is first fitted on that data; without a hasher, one is chosen for it. The
        extractor defaults to the hasher's own, and then to DINOv2-S at 112 px; a fine-tuned hasher takes
        none.
        """
        check_unused(folder := absolute(folder))
        dataset = (
            read_training(absolute(train), hasher is None or hasher.supervised, {})
            if isinstance(train, str | Path)
            else train
        )
        if dataset is not None:
            hasher = hasher or default_hasher(dataset, extractor, None, None)
            spread = (encoder := Encoder.of(hasher, extractor, dataset)).fit(dataset)
        elif hasher is not None and is_fitted(hasher):
            (encoder := Encoder.of(hasher, extractor)).check()
            spread = 1.0
        else:
            raise InputError("the hasher is not fitted; fit it, or pass train=DATA")
        Snapshot.create(
            folder,
            hasher,
            asdict(encoder.extractor) if encoder.extractor else None,
            **searching(hasher, rerank, spread),
        )
        index = cls(folder)
        index.encoder, index._trained_on = replace(encoder, hasher=copy.deepcopy(hasher)), dataset
        return index

    def __len__(self) -> int:
        return len(self._snapshot.catalogue)

    def __contains__(self, file: str | Path) -> bool:
        """Whether an image with this file's content is indexed."""
        return bool(len(self._snapshot.catalogue.copies(Path(file))))

    def __repr__(self) -> str:
        features = self.extractor.label if self.extractor else "a fine-tuned backbone"
        items, origin = ("vectors", "") if features == "given" else ("images", f" of {features}")
        return f"{len(self):,} {items} as {self.bits}-bit {self._snapshot.header.method} codes{origin}"

    @property
    def bits(self) -> int:
        return self._snapshot.header.bits

    @property
    def extractor(self) -> Extractor | None:
        settings = self._snapshot.header.extractor
        return None if settings is None else Extractor(**settings)

    @property
    def hasher(self) -> Hasher:
        return self.encoder.hasher

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self._snapshot.load_hasher(self._backbone), self.extractor)

    def path(self, row: int) -> Path | None:
        """The file behind a row number from `search_codes`."""
        return self._match(self._row(row)).path

    def id(self, row: int) -> str | None:
        return self._match(self._row(row)).id

    def add(
        self, *sources: str | Path, settings: Mapping[str, Any] | None = None, check: bool = True
    ) -> Added:
        """Index image files, folders of them, tables and arrays. Known items are refreshed if they changed.

        `settings` are those of the table's or the arrays' reader. Without `check`, any vectors of the right
        width pass.
        """
        if not sources:
            raise InputError("name at least one image, folder, table or file of arrays to add")
        folders = [folder for folder in map(absolute, sources) if folder.is_dir()]
        return self._add(read_items(sources, settings or {}), folders, check)

    def add_vectors(self, x: ArrayLike, ids: ArrayLike, *, check: bool = True) -> Added:
        """A vector whose id is in the index takes that item's place."""
        return self._add([Items.of(vectors_of(x), np.atleast_1d(ids))], [], check)

    def remove(self, *names: object) -> int:
        """Forget the items with these ids or paths, or in these folders, and count them."""
        return self._without(lambda catalogue: catalogue.named(names))

    def prune(self) -> int:
        """Forget the images whose files no longer exist, and count them. Later rows move up."""
        return self._without(
            lambda own: np.array([bool(p) and not Path(p).is_file() for p in own.paths.all()], bool)
        )

    def repair(self) -> Added:
        """Extract again the features that no longer match their checksums. Vectors must be added again."""
        snapshot = self._snapshot.latest()
        catalogue, sound = snapshot.catalogue, snapshot.are_sound(np.arange(len(snapshot.catalogue)))
        lost = catalogue.take(~sound)
        images = FileImages(paths := lost.paths.all(), snapshot.folder)
        items, has_file = (
            Items(images, images.row_keys(), paths, lost.ids.all(), np.arange(len(lost))),
            np.array(paths) != "",
        )
        skipped = [f"{id} has no file; add it again" for id in items.take(np.flatnonzero(~has_file)).ids]
        if has_file.any():
            skipped += add_pending(snapshot, self.encoder, items.take(np.flatnonzero(has_file)), []).values()
        self._use(snapshot.latest())
        return Added(0, len(lost) - len(skipped), int(sound.sum()), skipped)

    def search(self, image: Query, k: int = 10, **options: Any) -> list[Match]:
        """`search_many` for one path, PIL image or vector."""
        return self.search_many([image], k, **options)[0]

    def search_many(
        self,
        queries: Queries,
        k: int = 10,
        *,
        rerank: bool | None = None,
        candidates: int | None = None,
        check: bool = True,
    ) -> list[list[Match]]:
        """The `k` nearest items of each query. Ties come in row order.

        Re-ranking takes the nearest `candidates` by code, and orders them with the help of their features.
        """
        header = self._snapshot.header
        check_value("k", k, Count)
        rerank = header.rerank or candidates is not None if rerank is None else rerank
        if candidates is not None and not rerank:
            raise InputError("candidates applies only with rerank=True")
        count = header.candidates(k) if candidates is None else candidates
        check_value("candidates", count, Annotated[int, within(int(k))])
        if not len(self):
            raise InputError(f"the index {self._snapshot.folder} is empty; add images or vectors to it")
        codes, features = described(
            queries, self._snapshot, lambda: self.encoder, rerank or header.by_value, check
        )
        step = max(_PAIRS_AT_ONCE // min(count, len(self)), 1)
        blocks = (slice(start, start + step) for start in range(0, len(codes), step))
        return [
            own for b in blocks for own in self._nearest(codes[b], features[b], k, count if rerank else 0)
        ]

    def search_codes(self, codes: ArrayLike, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Hamming distances and rows, each (queries, min(k, len(self))), for bool, 0/1 or ±1 codes."""
        check_value("k", k, Count)
        packed = pack(codes)
        if self._snapshot.header.by_value:
            raise InputError(
                f"Hamming distance means nothing for {self._snapshot.header.method}; search by vector"
            )
        if (bits := np.shape(codes)[1]) != self.bits:
            raise InputError(f"the index holds codes of {self.bits} bits, not {bits}; pass one value per bit")
        return self._scan.search(packed, k)

    def export(self, folder: str | Path) -> None:
        """Write the encoder as ONNX and the codes as a faiss index, into a new or empty folder."""
        from metahash_bench.search.export import export

        export(self._snapshot.latest(), self.encoder, absolute(folder))

    def _use(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.__dict__.pop("_scan", None)

    @cached_property
    def _scan(self) -> Any:
        codes = self._snapshot.catalogue.codes
        return QuantizedIndex(self.hasher, codes) if self._snapshot.header.by_value else hamming_index(codes)

    def _add(self, groups: list[Items], folders: list[Path], check: bool) -> Added:
        for items in groups:
            if isinstance(items.data, np.ndarray) and check:
                self.encoder.check_vectors(items.data, self._snapshot.header.length)
        added, extractor = Added(0, 0, 0, []), self.extractor
        for items in groups:
            known = (
                cached(self._trained_on, folders, extractor)
                if extractor and extractor.kind != "given"
                else []
            )
            added += add_items(self._snapshot.latest(), lambda: self.encoder, items, known)
        self._use(self._snapshot.latest())
        return added

    def _without(self, choose: Any) -> int:
        snapshot, removed = self._snapshot.without(choose)
        self._use(snapshot)
        return removed

    def _row(self, row: int) -> int:
        check_value("row", row, Annotated[int, within(0, len(self) - 1)])
        return row

    def _match(self, row: int, distance: int | None = None, feature_distance: float | None = None) -> Match:
        path, id = self._snapshot.path(row), self._snapshot.catalogue.ids.at(row)
        return Match(Path(path) if path else None, distance, feature_distance, id or None)

    def _nearest(self, codes: np.ndarray, features: np.ndarray, k: int, candidates: int) -> list[list[Match]]:
        header = self._snapshot.header
        if header.by_value:
            rows = self._scan.search(features, candidates or k)
            distances = np.full(rows.shape, None)
        else:
            distances, rows = self._scan.search(codes, candidates or k)
        gaps = np.full(rows.shape, None)
        if candidates:
            from metahash_bench.search.reranking import feature_distances  # numba takes half a second to load

            gaps = feature_distances(self._snapshot, as_stored(features), rows)
            costs = gaps + header.cost_per_bit * distances if header.code_weight else gaps
            best = np.argsort(costs, axis=1, kind="stable")[:, :k]
            rows, distances, gaps = (np.take_along_axis(own, best, axis=1) for own in (rows, distances, gaps))
        found = zip(rows.tolist(), distances.tolist(), gaps.tolist(), strict=True)
        return [list(map(self._match, *own, strict=True)) for own in found]
