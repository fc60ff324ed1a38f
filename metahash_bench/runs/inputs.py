"""The data, features and split of a run, loaded once for all the runs that share them."""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.features.cache import cached_features, features_key
from metahash_bench.data.features.extraction import resolve
from metahash_bench.data.labels import has_label
from metahash_bench.data.protocol import truth_of
from metahash_bench.data.sources import load_dataset, source_settings
from metahash_bench.data.splits import Split, make_split
from metahash_bench.digest import digest
from metahash_bench.errors import Unavailable
from metahash_bench.metrics.copies import Copies
from metahash_bench.metrics.distances import Distance
from metahash_bench.registry import SOURCES
from metahash_bench.spec import SPLIT, Extractor, Protocol, RunSpec, stage_settings


@dataclass(eq=False)
class Features:
    """A data set as a method sees it: through an extractor, or as images if it trains the backbone."""

    dataset: Dataset
    extractor: Extractor
    finetune: bool

    @property
    def label(self) -> str:
        return f"{self.extractor.label} fine-tuned" if self.finetune else self.extractor.label

    @cached_property
    def digest(self) -> str:
        return digest(self.dataset.digest, features_key(self.dataset, self.extractor), self.finetune)

    def rows(self, device: str) -> Any:
        return self.dataset.images if self.finetune else cached_features(self.dataset, self.extractor, device)


@dataclass(eq=False)
class Inputs:
    features: Features
    split: Split
    truth: str

    @property
    def digest(self) -> str:
        return digest(self.features.digest, self.split.digest)

    @property
    def distance(self) -> Distance:
        """How features are compared."""
        return "euclidean" if self.truth == "euclidean" else "cosine"

    @cached_property
    def queries_in_training(self) -> int:
        keys = self.features.dataset.row_keys
        return int(np.isin(keys[self.split.queries], keys[self.split.train]).sum())

    @cached_property
    def copies(self) -> Copies | None:
        keys = self.features.dataset.row_keys
        return Copies.of(keys[self.split.queries], keys[self.split.database])

    @cached_property
    def facts(self) -> dict[str, int | bool]:
        """What a reader of a score should know about the rows behind it."""
        dataset, split = self.features.dataset, self.split
        blank = ~has_label(dataset.labels) & (self.truth == "label")
        return {
            "training_rows": len(split.train),
            "unlabelled_rows": len(split.unlabelled),
            "meta_trusted": split.trusted,
            "queries_in_training": self.queries_in_training,
            "queries_in_database": int(np.count_nonzero(self.copies.count)) if self.copies else 0,
            "unlabelled_queries": int(blank[split.queries].sum()),
            "unlabelled_in_database": int(blank[split.database].sum()),
            "unreadable_images": len(dataset.unreadable),
        }


class Loader:
    """Remembers what it has loaded, so it must not outlive one command: the files may change."""

    def __init__(self, splits: int = 256) -> None:
        self._datasets: dict[str, Dataset] = {}
        self._features = lru_cache(16)(_features)
        self._inputs = lru_cache(splits)(_inputs)

    def dataset(self, spec: RunSpec, *, download: bool = True) -> Dataset:
        """Without `download`, data that needs one, or a plug-in that is not imported, is `Unavailable`."""
        key, source = json.dumps(spec.dataset, sort_keys=True), spec.dataset["source"]
        if key not in self._datasets:
            if not download and source not in SOURCES.names():
                raise Unavailable(f"the data source {source} is not registered")
            offline: Any = (
                {"download": False} if not download and "download" in source_settings(source) else {}
            )
            self._datasets[key] = load_dataset(**spec.dataset | offline)
        return self._datasets[key]

    def inputs(self, spec: RunSpec, *, download: bool = True) -> Inputs:
        features = self._features(self.dataset(spec, download=download), spec.features, spec.finetune)
        return self._inputs(features, spec.protocol, **stage_settings(spec, SPLIT))


def _features(dataset: Dataset, extractor: Extractor, finetune: bool) -> Features:
    return Features(dataset, resolve(extractor, dataset), finetune)


def _inputs(features: Features, protocol: Protocol, **settings: Any) -> Inputs:
    return Inputs(
        features, make_split(features.dataset, protocol, **settings), truth_of(features.dataset, protocol)
    )
