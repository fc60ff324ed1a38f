"""The references rank as faiss and scikit-learn do."""

import faiss
import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import metahash_bench as mb
from metahash_bench.methods.common.logistic import fit_logistic
from metahash_bench.methods.common.references import bytes_of

RNG = np.random.default_rng(0)
Y = np.repeat(np.arange(5), [400, 200, 60, 30, 10])
X = ((RNG.normal(size=(5, 30))[Y] + 2 * RNG.normal(size=(700, 30))) @ RNG.normal(size=(30, 30)) + 3).astype(
    "f4"
)
QUERIES = X[::35] + RNG.normal(size=(20, 30)).astype("f4")


def products(hasher):
    return hasher.query_vectors(QUERIES) @ hasher.item_vectors(hasher.transform(X)).T


def assert_ranks_as(hasher, index):
    """Our products give faiss's squared distances, which it never lets fall below 0."""
    index.add(hasher.coordinates(X))
    distances, rows = index.search(queries := hasher.coordinates(QUERIES), len(X))
    ours = np.square(queries).sum(axis=1, keepdims=True) - 2 * np.take_along_axis(products(hasher), rows, 1)
    assert ours.clip(0) == pytest.approx(distances, abs=1e-5 * float(distances.max()))


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
@pytest.mark.parametrize(("name", "bits"), [("pq", 32), ("pq", 12), ("opq", 16)])
def test_product_quantizers_rank_as_faiss_does(name, bits, distance):
    hasher = mb.create(name, bits=bits, distance=distance).fit(X)
    assert_ranks_as(hasher, index := hasher.index())
    assert np.array_equal(faiss.vector_to_array(index.codes), bytes_of(hasher.transform(X)).ravel())


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
def test_rabitq_ranks_as_faiss_does(distance):
    hasher = mb.create("rabitq", distance=distance).fit(X)
    assert hasher.code_bits == 8 * (4 + 8)
    assert_ranks_as(hasher, hasher.index())


def test_the_rotation_of_opq_lowers_the_error():
    def error(name):
        hasher = mb.create(name, bits=20).fit(X)
        return np.square(hasher.item_vectors(hasher.transform(X))[:, :-1] - hasher.coordinates(X)).mean()

    assert error("opq") < 0.9 * error("pq")


def test_float_is_cosine_and_sign_is_the_signs():
    cosines = QUERIES @ X.T / np.linalg.norm(X, axis=1) / np.linalg.norm(QUERIES, axis=1)[:, None]
    assert products(mb.create("float").fit(X)) + 0.5 == pytest.approx(cosines, abs=1e-5)
    assert np.array_equal(mb.create("sign").fit(X).transform(X), X > 0)
    assert np.array_equal(mb.create("sign", unit_length=True).fit(X).transform(X), X.mean(axis=0) < X)


def test_logistic_regression_is_the_balanced_one_of_scikit_learn():
    scaled = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum())
    expected = LogisticRegression(C=1 / (700 * 1e-3 / 5), class_weight="balanced", tol=1e-8).fit(scaled, Y)
    for labels in (torch.tensor(Y), torch.eye(5)[Y]):
        found = fit_logistic(torch.tensor(X), labels, 5, 1e-3)(torch.tensor(X)).exp().numpy()
        assert np.abs(found - expected.predict_proba(scaled)).mean() < 0.005


def test_the_classifier_keeps_a_class_id_and_ranks_by_the_querys_probabilities():
    hasher = mb.create("classifier", code="id", learned_database=True).fit(X, Y)
    ids, logs = hasher.transform(X) @ [1, 2, 4], hasher.query_vectors(QUERIES)
    assert np.array_equal(ids, hasher.query_vectors(X).argmax(axis=1))
    assert np.exp(logs).sum(axis=1) == pytest.approx(1) and products(hasher) == pytest.approx(logs[:, ids])
    assert np.array_equal(hasher.training_codes_ @ [1, 2, 4], Y)


@pytest.mark.parametrize("name", ["itq", "sdh", "csq"])
def test_unit_length_makes_codes_blind_to_the_distance_from_the_mean(name):
    hasher = mb.create(name, bits=16, unit_length=True, **{"steps": 20} if name == "csq" else {}).fit(X, Y)
    mean = hasher.network_.standardise.mean.numpy() if name == "csq" else X.mean(axis=0)
    stretched = mean + (X - mean) * RNG.uniform(0.2, 5, (700, 1))
    assert (hasher.transform(stretched) == hasher.transform(X)).mean() > 0.999
