"""The ranking that a run's protocol and method ask for."""

from typing import TYPE_CHECKING, Any

import numpy as np

from metahash_bench.data.matrix import take_rows
from metahash_bench.metrics.blocks import Ranker
from metahash_bench.metrics.distances import Vectors, float_vectors, plus_minus
from metahash_bench.metrics.histograms import Histograms
from metahash_bench.metrics.reranking import Reranking, spread
from metahash_bench.metrics.retrieval import Retrieval
from metahash_bench.metrics.values import Values
from metahash_bench.runs.floats import Floats, features_of
from metahash_bench.spec import RunSpec

if TYPE_CHECKING:
    from metahash_bench.runs.inputs import Inputs


def rankers(
    spec: RunSpec,
    inputs: "Inputs",
    task: Retrieval,
    codes: tuple[np.ndarray, np.ndarray],
    hasher: Any,
    floats: Floats,
) -> list[Ranker]:
    """The first stage and, if there is one, the second. Plain Hamming ranking needs no `hasher`."""
    watched = dict(zip(floats.queries.tolist(), floats.nearest, strict=True))
    first: Ranker
    if hasher is not None and (hasher.ranks_by_value or spec.protocol.ranking == "asymmetric"):
        first = Values(task, vectors := _own_vectors(spec, inputs, hasher, codes[1]), watched=watched)
    else:
        first = Histograms(task)
    if not spec.protocol.rerank:
        return [first]
    weight = 0.0
    if isinstance(first, Histograms):
        weight = spec.protocol.code_weight / task.bits
        vectors = Vectors(plus_minus(codes[0]), codes[1].__getitem__)
    return [first, Values(task, vectors, _reranking(spec, inputs, hasher, weight), watched)]


def _own_vectors(spec: RunSpec, inputs: "Inputs", hasher: Any, db_codes: np.ndarray) -> Vectors:
    if hasher.lossless:
        return features_of(inputs, spec.device)
    queries = hasher.query_vectors(take_rows(inputs.features.rows(spec.device), inputs.split.queries))
    return Vectors(queries, lambda rows: hasher.item_vectors(db_codes[rows]))


def _reranking(spec: RunSpec, inputs: "Inputs", hasher: Any, weight: float) -> Reranking:
    """By the features that the hasher takes, or by those of the backbone that it trained."""
    split, contents = inputs.split, inputs.features.dataset.row_keys
    if spec.finetune:
        x = hasher.embed(inputs.features.rows(spec.device).take(np.append(split.queries, split.database)))
        queries, database = np.split(np.arange(len(x)), [len(split.queries)])
        features = float_vectors(x, queries, database, inputs.distance)
    else:
        features = features_of(inputs, spec.device)
    items = features.items(np.arange(len(split.database)))
    return Reranking(
        spec.protocol.rerank,
        features.queries,
        items,
        contents[split.queries],
        contents[split.database],
        weight and weight * spread(items),
    )
