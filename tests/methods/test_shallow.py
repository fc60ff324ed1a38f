import itertools

import numpy as np
import pytest
from scipy import sparse

import metahash_bench as mb
from metahash_bench.errors import InputError, Unsupported
from metahash_bench.methods.common import rotation
from metahash_bench.methods.sdh import descend

UNSUPERVISED = ["lsh", "sh", "itq", "pca_sbq", "pca_dbq", "pca_abq", "klsh", "dsh", "sph"]
SUPERVISED = ["fssh", "sdh"]
METHODS = UNSUPERVISED + SUPERVISED


def gaussian(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d), np.float32)


def blobs(n=400, d=24):
    labels = np.arange(n) % 4
    return gaussian(n, d) + 2 * gaussian(4, d, 1)[labels], labels


def codes(name, x, y=None, **params):
    return mb.create(name, **params).fit(x, y).transform(x)


def hamming(bits):
    return (bits[:, None] != bits).mean(axis=2)


def angles(inner):
    norms = np.sqrt(inner.diagonal())
    return np.arccos(np.clip(inner / norms / norms[:, None], -1, 1)) / np.pi


def test_lsh_distance_is_the_angle_about_the_mean():
    x = gaussian(30, 5)
    centred = x - x.mean(axis=0)
    assert hamming(codes("lsh", x + 10, bits=1024)) == pytest.approx(angles(centred @ centred.T), abs=0.06)


def test_sh_gives_a_long_axis_several_waves_before_a_short_axis_gets_one():
    x = np.array(list(itertools.product(np.linspace(0, 2.5, 24), np.linspace(0, 1, 10))))
    grid = codes("sh", x, bits=4).reshape(24, 10, 4)
    assert (grid[1:, 0] != grid[:-1, 0]).sum(axis=0).tolist() == [1, 2, 0, 3]
    assert (grid[0, 1:] != grid[0, :-1]).sum(axis=0).tolist() == [0, 0, 1, 0]


def quantization_loss(hasher, x):
    return ((np.abs(hasher.encode(x)).astype(float) - 1) ** 2).mean()


def test_itq_loss_never_rises_and_its_rotation_is_orthogonal():
    x = gaussian(200, 8)
    hashers = [mb.create("itq", bits=8, iterations=count).fit(x) for count in range(51)]
    losses = [quantization_loss(hasher, x) for hasher in hashers]
    assert np.diff(losses).max() < 1e-6
    assert losses[-1] < 0.95 * losses[0]
    assert hashers[-1].weights_.T @ hashers[-1].weights_ == pytest.approx(np.eye(8), abs=1e-5)


def test_itq_in_batches_reaches_the_loss_of_whole_passes(monkeypatch):
    x, labels = blobs(20_000)
    x = x[np.argsort(labels)]
    batched = quantization_loss(mb.create("itq", bits=16).fit(x), x)
    monkeypatch.setattr(rotation, "BATCH_ROWS", len(x))
    assert batched == pytest.approx(quantization_loss(mb.create("itq", bits=16).fit(x), x), rel=0.01)


@pytest.mark.parametrize("shape", [(3000, 12), (20, 300)])
def test_pca_bits_are_the_signs_of_an_svd(shape):
    x = gaussian(*shape) * np.linspace(3, 1, shape[1]) + 100
    left = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0][:, :8]
    agreement = (codes("pca_sbq", x, bits=8) == (left > 0)).mean(axis=0)
    assert np.maximum(agreement, 1 - agreement).min() > 0.998


def test_klsh_distance_follows_the_angle_in_kernel_space():
    x = gaussian(300, 3)
    hasher = mb.create("klsh", bits=1024, anchors=300).fit(x)
    kernel = np.exp(-((x[:, None] - x) ** 2).sum(axis=2) / (2 * hasher.sigma_**2))
    centred = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    assert np.abs(hamming(hasher.transform(x[:60])) - angles(centred)[:60, :60]).mean() < 0.02


def test_dsh_cuts_midway_between_the_centres_that_halve_the_data():
    x = np.array([[20.0], [21], [23], [27]])
    hasher = mb.create("dsh", bits=1, alpha=4, adjacent=1).fit(x)
    assert (hasher.offset_ / hasher.weights_).item() == pytest.approx(22)


def test_dsh_planes_avoid_dense_regions():
    x, labels = blobs()
    x += 3 * gaussian(4, 24, 1)[labels]
    within = labels[:, None] == labels
    distance = hamming(codes("dsh", x, bits=2, alpha=2, iterations=10))
    assert distance[within].mean() < 0.2 * distance[~within].mean()


def test_sph_spheres_hold_half_of_the_rows_and_share_a_quarter():
    x, _ = blobs(2001)

    def overlap_error(**params):
        inside = codes("sph", x, bits=16, **params).astype(float)
        assert set(inside.sum(axis=0)) == {1000}
        return np.abs(inside.T @ inside / 500 - 1)[np.triu_indices(16, 1)].mean()

    assert overlap_error() <= 0.1 < 0.3 < overlap_error(iterations=0)


def test_sdh_descent_ends_where_no_single_flip_lowers_the_objective():
    labels, classifier, pull = np.eye(3)[np.arange(30) % 3], gaussian(6, 3) / 3, gaussian(30, 6, 1) / 10
    bits = np.sign(gaussian(30, 6, 2))

    def objective(b):
        return ((labels - b @ classifier) ** 2).sum(axis=1) - 2 * (b * pull).sum(axis=1)

    before = objective(bits)
    descend(bits, sparse.csr_array(labels), classifier, pull)
    assert (objective(bits) <= before).all()
    assert all((objective(bits * flip) >= objective(bits)).all() for flip in 1 - 2 * np.eye(6))


@pytest.mark.parametrize("name", SUPERVISED)
def test_supervised_codes_separate_classes_that_no_plane_does(name):
    x = gaussian(900, 2)
    labels = (x[:, 0] * x[:, 1] > 0).astype(int)
    hasher = mb.create(name, bits=16).fit(x[:700], labels[:700])
    bits = hasher.transform(x)
    assert mb.evaluate(bits[700:], labels[700:], bits[:700], labels[:700]).map > 0.9
    assert not hasattr(hasher, "training_codes_")


@pytest.mark.parametrize("name", SUPERVISED)
def test_learned_codes_follow_the_labels_even_when_the_features_do_not(name):
    x, labels = gaussian(600, 4), np.arange(600) % 5
    hasher = mb.create(name, anchors=20, learned_database=True).fit(x, labels)
    learned, encoded = hasher.training_codes_, hasher.transform(x)
    assert (learned.dtype, learned.shape) == (bool, (600, 32))
    assert mb.evaluate(learned, labels, learned, labels).map > 0.99
    assert mb.evaluate(encoded, labels, encoded, labels).map < 0.3


@pytest.mark.parametrize("name", SUPERVISED)
def test_multilabel_distance_grows_with_the_labels_that_differ(name):
    tags = gaussian(600, 4, 2) > 0.3
    x = tags @ gaussian(4, 16, 1) + 0.3 * gaussian(600, 16)
    distance = hamming(codes(name, x, np.hstack([tags, tags[:, :1]])))
    differing = (tags[:, None] != tags).sum(axis=2)
    assert np.diff([distance[differing == count].mean() for count in range(3)]).min() > 0.05


@pytest.mark.parametrize("name", METHODS)
def test_codes_do_not_depend_on_the_unit_or_origin_of_the_features(name):
    x, labels = blobs()
    plain = codes(name, x, labels, bits=8)
    for moved in (x * 1024, x / 2**20, x + 64):
        assert (codes(name, moved, labels, bits=8) == plain).mean() > 0.97


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(("n", "d", "bits"), [(2, 1, 1), (3, 5, 1), (61, 9, 7), (40, 200, 33)])
def test_tiny_wide_and_odd_shapes(name, n, d, bits):
    result = codes(name, *blobs(n, d), bits=bits)
    assert result.shape == (n, bits)
    assert (result != result[0]).any()


@pytest.mark.parametrize("name", ["lsh", "sh", "klsh", "dsh", "sph", *SUPERVISED])
def test_1024_bits_from_few_features(name):
    x, labels = blobs(80, 3)
    bits = codes(name, x, labels, bits=1024)
    assert mb.evaluate(bits, labels, bits, labels).map > 0.35


@pytest.mark.parametrize(("name", "most"), [("itq", 5), ("pca_sbq", 5), ("pca_abq", 8), ("pca_dbq", 10)])
def test_more_bits_than_the_rank_allows(name, most):
    x = gaussian(500, 5) @ gaussian(5, 40, 1) + 3
    assert codes(name, x, bits=most).shape == (500, most)
    with pytest.raises(Unsupported, match="need 6 principal axes, but the training rows have rank 5"):
        codes(name, x, bits=most + 1)


@pytest.mark.parametrize("name", ["sh", "itq", "pca_abq", "klsh", "dsh", *SUPERVISED])
def test_equal_rows_are_refused(name):
    with pytest.raises(Unsupported, match=r"equal|1 distinct"):
        codes(name, np.full((50, 6), 0.1), np.arange(50) % 2, bits=4)


@pytest.mark.parametrize("name", METHODS)
def test_every_setting_is_checked_and_every_search_value_is_valid(name):
    hasher = mb.create(name)
    for key, values in hasher.search_space.items():
        assert getattr(hasher, key) in values
        for value in values:
            mb.create(name, **{key: value})
    for key, wrong in itertools.product(hasher.get_params(), (-1, "many", float("nan"))):
        with pytest.raises(InputError, match=key):
            mb.create(name, **{key: wrong})
