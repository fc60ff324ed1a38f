import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metahash_bench as mb
from metahash_bench.methods.common.projections import PROJECTIONS
from metahash_bench.methods.common.quantizers import double_axes, double_bit_thresholds, quantize

X = np.random.default_rng(0).standard_normal((300, 48)) * np.linspace(4, 1, 48) + 3
SEEDS = st.integers(0, 2**32 - 1)


def codes(name, **params):
    return mb.create(name, **params).fit(X).transform(X)


def objective(centred, a, b):
    return sum(
        group.sum() ** 2 / max(len(group), 1) for group in (centred[centred <= a], centred[centred > b])
    )


def best_of_the_papers_walk(centred):
    low, high = sorted(centred[centred <= 0]), sorted(centred[centred > 0], reverse=True)
    middle = best = 0
    while low or high:
        best = max(best, sum(sum(side) ** 2 / max(len(side), 1) for side in (low, high)))
        middle += (high if high and (middle <= 0 or not low) else low).pop()
    return best


def test_the_middle_region_holds_exactly_the_two_small_values():
    values = np.array([-5.0, -4, -1, 1, 4, 5])
    thresholds = double_bit_thresholds(values)
    assert thresholds == (-2.5, 2.5)
    regions = quantize(values[:, None], np.array([thresholds])) > 0
    assert regions.tolist() == [[0, 1], [0, 1], [0, 0], [0, 0], [1, 0], [1, 0]]


def test_gaussian_thresholds_are_those_of_the_best_three_level_quantizer():
    values = np.random.default_rng(0).standard_normal(200_000)
    assert double_bit_thresholds(values) == pytest.approx((-0.612, 0.612), abs=0.02)


@given(st.integers(2, 80), st.floats(-50, 50), SEEDS)
def test_thresholds_equal_the_papers_step_by_step_search(n, shift, seed):
    values = np.random.default_rng(seed).exponential(size=n) + shift
    a, b = np.array(double_bit_thresholds(values)) - values.mean()
    centred = values - values.mean()
    assert objective(centred, a, b) == pytest.approx(best_of_the_papers_walk(centred))


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=40))
def test_thresholds_avoid_tied_values_and_never_give_code_11(values):
    values = np.array(values, np.float32)
    a, b = double_bit_thresholds(values)
    assert a <= b
    probes = np.linspace(-9, 9, 73)[:, None]
    assert not (quantize(probes, np.array([[a, b]])) > 0).all(axis=1).any()
    assert not np.isin([a, b], values).any()


@given(st.integers(1, 48), st.sampled_from(sorted(PROJECTIONS)), SEEDS)
def test_the_ends_of_lambda_are_single_and_double_bit_quantization(bits, projection, seed):
    shared = {"bits": bits, "projection": projection, "seed": seed}
    assert np.array_equal(codes("pca_abq", lam=0, **shared), codes("pca_sbq", **shared))
    assert np.array_equal(codes("pca_abq", lam=1, **shared), codes("pca_dbq", **shared))


@given(st.integers(1, 48), st.floats(0, 1))
def test_adaptive_codes_are_double_bits_of_leading_axes_then_single_bits_of_the_next(bits, lam):
    double = double_axes(bits, lam)
    assert lam * bits - 2 < 2 * double <= lam * bits + 1e-6
    expected = np.hstack([codes("pca_dbq", bits=48)[:, : 2 * double], codes("pca_sbq", bits=48)[:, double:]])
    assert np.array_equal(codes("pca_abq", bits=bits, lam=lam), expected[:, :bits])


def test_the_default_spends_32_bits_on_12_double_and_8_single_axes():
    hasher = mb.create("pca_abq").fit(X)
    assert (len(hasher.thresholds_), hasher.weights_.shape[1]) == (12, 20)


@pytest.mark.parametrize(("projection", "method"), [("itq", "itq"), ("random", "lsh"), ("spectral", "sh")])
def test_single_bits_of_a_projection_are_its_own_method(projection, method):
    assert np.array_equal(codes("pca_sbq", projection=projection, seed=3), codes(method, seed=3))
