"""The data, features and split of a run, loaded once for all the runs that share them."""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from metahash_bench.bench.settings import Settings
from metahash_bench.data.dataset import Dataset
from metahash_bench.data.features import Extractor, cached_features, features_key
from metahash_bench.data.protocol import Protocol
from metahash_bench.data.sources import load_dataset
from metahash_bench.data.splits import Split, make_split
from metahash_bench.digest import digest


@dataclass(eq=False)
class Source:
    """A data set as a method sees it: through an extractor, or as images if it trains the backbone."""

    dataset: Dataset
    extractor: Extractor
    finetune: bool

    @property
    def label(self) -> str:
        return self.extractor.label + " fine-tuned" * self.finetune

    @cached_property
    def digest(self) -> str:
        return digest(self.dataset.digest, features_key(self.dataset, self.extractor), self.finetune)

    def rows(self, device: str) -> Any:
        return self.dataset.images if self.finetune else cached_features(self.dataset, self.extractor, device)


@dataclass(eq=False)
class Inputs:
    source: Source
    protocol: Protocol
    split: Split

    @property
    def digest(self) -> str:
        """All that a score depends on besides the method and the code."""
        rule = self.protocol
        return digest(self.source.digest, self.split.digest, rule.k, rule.truth, rule.neighbours)

    @cached_property
    def queries_in_training(self) -> int:
        keys = self.source.dataset.row_keys()
        return int(np.isin(keys[self.split.queries], keys[self.split.train]).sum())

    @cached_property
    def neighbours(self) -> np.ndarray | None:
        if self.protocol.truth != "euclidean":
            return None
        from metahash_bench.metrics.neighbours import euclidean_neighbours

        x = cached_features(self.source.dataset, self.source.extractor)
        return euclidean_neighbours(x[self.split.queries], x[self.split.database], self.protocol.neighbours)


class Loader:
    """Remembers what it has loaded, so it must not outlive one sweep: the files may change."""

    def __init__(self, splits: int = 256) -> None:
        self._datasets: dict[str, Dataset] = {}
        self._source = lru_cache(16)(self._load_source)
        self._inputs = lru_cache(splits)(self._load_inputs)

    def has(self, settings: Settings) -> bool:
        return json.dumps(settings.dataset) in self._datasets

    def dataset(self, settings: Settings) -> Dataset:
        return self._dataset(json.dumps(settings.dataset))

    def inputs(self, s: Settings) -> Inputs:
        source = self._source(json.dumps(s.dataset), Extractor(**s.features), s.finetune)
        return self._inputs(source, Protocol(**s.protocol), s.imbalance, s.noise, s.seed)

    def _dataset(self, key: str) -> Dataset:
        if key not in self._datasets:
            self._datasets[key] = load_dataset(**json.loads(key))
        return self._datasets[key]

    def _load_source(self, key: str, extractor: Extractor, finetune: bool) -> Source:
        dataset = self._dataset(key)
        return Source(dataset, extractor.resolved(dataset), finetune)

    def _load_inputs(
        self, source: Source, protocol: Protocol, imbalance: float, noise: float, seed: int
    ) -> Inputs:
        return Inputs(source, protocol, make_split(source.dataset, protocol, imbalance, noise, seed))
