"""What the plain features achieve on a split, which every run is held against. It is computed once."""

import io
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from metahash_bench.data.features.cache import cached_features
from metahash_bench.digest import code_digest, digest
from metahash_bench.metrics.distances import Vectors, float_vectors
from metahash_bench.metrics.retrieval import Retrieval
from metahash_bench.metrics.scores import score_cutoffs
from metahash_bench.metrics.values import Values
from metahash_bench.spec import RunSpec
from metahash_bench.storage import read_cache, write_cache

if TYPE_CHECKING:
    from metahash_bench.runs.inputs import Inputs

TOP = 10
MAX_PAIRS = 10**9  # beyond this, a sample of the queries stands for all
MIN_QUERIES = 200


@dataclass(frozen=True)
class Floats:
    queries: np.ndarray  # positions among the split's queries
    ap: np.ndarray
    nearest: np.ndarray  # (queries, up to TOP) positions in the database


def features_of(inputs: "Inputs", device: str) -> Vectors:
    x = cached_features(inputs.features.dataset, inputs.features.extractor, device)
    return float_vectors(x, inputs.split.queries, inputs.split.database, inputs.distance)


def floats_of(spec: RunSpec, inputs: "Inputs", task: Retrieval) -> Floats:
    """`task` gives the true matches; its codes play no part."""
    split, k = inputs.split, spec.protocol.cutoffs[0]
    scored = inputs.features.digest, split.queries, split.database, task.neighbours, k
    name = f"floats/{digest(*scored, code_digest(__name__))}"
    if not (content := read_cache(name)):
        np.savez(file := io.BytesIO(), **vars(_ranked(spec, inputs, task)))
        write_cache(name, content := file.getvalue())
    return Floats(**np.load(io.BytesIO(content)))


def _ranked(spec: RunSpec, inputs: "Inputs", task: Retrieval) -> Floats:
    contents, k = inputs.features.dataset.row_keys, spec.protocol.cutoffs[0]
    count = max(MAX_PAIRS // len(task.database), MIN_QUERIES)
    queries = np.sort(np.argsort(contents[inputs.split.queries], kind="stable")[:count])
    task = replace(task, database=replace(task.database, codes=contents[inputs.split.database, None]))
    vectors = features_of(inputs, spec.device)
    others = len(task.database) - (int(task.copies.count.max()) if task.copies else 0)
    ranker = Values(
        task.take(queries), vectors._replace(queries=vectors.queries[queries]), keep=max(min(TOP, others), 1)
    )
    return Floats(queries, score_cutoffs(ranker, {k: ()}, spec.threads)[k].ap, ranker.nearest)
