"""The features stage: extractors, and the cache that lets each run once for a collection of images."""

from metahash_bench.data.features.cache import cached_features
from metahash_bench.spec import Extractor

__all__ = ["Extractor", "cached_features"]
