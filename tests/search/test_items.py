"""Vectors, ids, removal, batches, and the default hasher."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import metahash_bench as mb
from metahash_bench.data.features import Extractor
from metahash_bench.metrics.distances import unit_rows
from metahash_bench.search import snapshot
from metahash_bench.search.adding import Added

RNG = np.random.default_rng(0)
Y = np.arange(900) % 9
MIXING = RNG.normal(size=(24, 200))
X = ((RNG.normal(size=(9, 24))[Y] + RNG.normal(size=(900, 24))) @ MIXING).astype(np.float32)
IDS = [f"sku-{row}" for row in range(900)]


def built(folder, method="itq", **params):
    index = mb.ImageIndex.create(folder, mb.create(method, **params), train=mb.Dataset.of(X, Y))
    index.add_vectors(X, IDS)
    return index


@pytest.mark.parametrize("method", ["lsh", "sign", "pq", "rabitq", "float"])
def test_reranking_every_item_is_cosine_search(folder, method):
    built(folder, method)
    queries = X[:20] + RNG.normal(size=(20, 200))
    found = mb.ImageIndex(folder).search_many(queries, 3, candidates=900)
    cosines = unit_rows(queries) @ unit_rows(X).T
    assert [[match.id for match in own] for own in found] == np.array(IDS)[
        np.argsort(-cosines)[:, :3]
    ].tolist()
    assert [own[1].feature_distance for own in found] == pytest.approx(1 - np.sort(cosines)[:, -2], abs=1e-3)


@pytest.mark.parametrize("method", ["pq", "opq", "rabitq", "float"])
def test_a_reference_is_searched_as_the_benchmark_ranks_it(folder, method):
    index = built(
        folder, method, unit_length=method == "pq", **{"rotation_rounds": 1} if method == "opq" else {}
    )
    values = index.hasher.query_vectors(X[:1] + 9)[0] @ index.hasher.item_vectors(index.hasher.transform(X)).T
    found = [IDS.index(match.id) for match in index.search(X[0] + 9, rerank=False)]
    assert values[found] == pytest.approx(-np.sort(-values)[:10], abs=1e-5)


def test_an_id_names_one_item_which_is_refreshed_or_removed(folder):
    index = built(folder, bits=16)
    assert index.add_vectors(np.stack([X[0], X[5], -X[2]]), ["sku-0", "sku-1", 77]) == Added(1, 1, 1, [])
    assert {match.id for match in index.search(X[5], 2)} == {"sku-1", "sku-5"} and index.id(900) == "77"
    with pytest.raises(mb.InputError, match="'sku-x', so nothing was removed"):
        index.remove("sku-1", "sku-x")
    assert (index.remove("sku-1", 77), len(mb.ImageIndex(folder)), index.search(X[5])[0].id) == (
        2,
        899,
        "sku-5",
    )
    for ids, message in (
        (["a", "a"], "2 items have the id 'a'"),
        (["a", " "], "needs an id"),
        (["a"], "1 ids"),
    ):
        with pytest.raises(mb.InputError, match=message):
            index.add_vectors(X[:2], ids)


def test_features_of_another_model_or_scale_are_refused(folder):
    index, other = built(folder, bits=16), X[:40, RNG.permutation(200)]
    for x, message in (
        (other, "not from the model"),
        (unit_rows(X[:1]), "have a length of 1,"),
        (X[:, :9], "not on 9"),
    ):
        with pytest.raises(mb.InputError, match=message):
            index.search_many(x)
        with pytest.raises(mb.InputError, match=message):
            index.add_vectors(x, range(len(x)))
    assert index.add_vectors(RNG.normal(size=(40, 24)) @ MIXING, range(40)).new == 40
    assert index.add_vectors(other, range(40, 80), check=False).new == 40


def test_a_hasher_remembers_its_extractor(cli, index, photos, tmp_path):
    index.hasher.save(saved := tmp_path / "saved")
    assert "holds 30 images" in cli("index", tmp_path / "a", photos, "--hasher", saved).out
    assert (
        "trained on pixels at 8 px"
        in cli("index", tmp_path / "b", photos, "--hasher", saved, "--features", "gist").err
    )


def test_lost_vectors_are_named_and_mended_by_adding_them_again(folder):
    index = built(folder, bits=16)
    (folder / snapshot.FEATURES).write_bytes((folder / snapshot.FEATURES).read_bytes()[:-800])
    assert [reason.split()[0] for reason in index.repair().skipped] == IDS[-2:]
    assert index.add_vectors(X, IDS) == Added(0, 2, 898, []) and index.search(X[-1])[0].id == IDS[-1]


def test_a_table_gives_images_their_ids_which_a_folder_leaves_alone(cli, index, folder, photos, draw):
    pd.DataFrame({"id": ["007", "x", "y"], "path": ["red/1.png", "blue/2.png", "blue/2.png"]}).to_csv(
        table := photos / "t.csv", index=False
    )
    assert index.add(table) == Added(1, 2, 0, []) and index.add(table, photos) == Added(0, 0, 33, [])
    with Image.open(draw(photos / "red/1.png", "green", 50)) as image:
        assert index.add(photos).refreshed == 1 and index.search(image, 1, rerank=True)[0].id == "007"
    assert cli("index", folder, "--remove", photos / "green", "007", photos / "blue/2.png").out.startswith(
        "13 removed"
    )


def test_many_queries_in_one_call_or_command(cli, index, folder, photos, draw, tmp_path):
    new = draw(tmp_path / "new.png", "red", 90)
    with Image.open(photos / "blue/1.png") as image:
        queries = [photos / "green/2.png", image, str(new)]
        assert index.search_many(queries, rerank=True) == [
            index.search(query, rerank=True) for query in queries
        ]
    listed = json.loads(cli("search", folder, photos / "red", new, "-k", 2, "--json").out)
    assert len(listed) == 11 and listed[-1]["query"] == str(new) and len(listed[-1]["matches"]) == 2


def test_embeddings_from_the_command_line(cli, folder, tmp_path):
    np.save(first := tmp_path / "a.npy", X[:500])
    np.save(second := tmp_path / "b.npy", X[500:])
    assert "500 vectors as 256-bit lsh codes" in cli("index", folder, first).out
    assert "400 new" in cli("index", folder, second).out
    lines = cli("search", folder, second, "-k", 1).out.splitlines()
    assert len(lines) == 400 and lines[3] == f"{second}:3\t0\t0.0000\t{second}:3"


def test_a_folder_without_classes_just_works(folder, photos):
    index = mb.ImageIndex.create(folder, extractor=Extractor("pixels"), train=photos / "red")
    assert index.add(photos).new == 30 and index.search(photos / "blue/0.png")[9].path.parent.name == "blue"


def test_the_default_index_beats_cosine_on_its_classes_and_keeps_later_ones(folder):
    rng, y = np.random.default_rng(0), np.arange(3300) % 30
    x = (rng.normal(size=(30, 40))[y] + 1.6 * rng.normal(size=(3300, 40))) @ rng.normal(size=(40, 300))
    rows = np.flatnonzero(y[:3000] < 20)
    (index := mb.ImageIndex.create(folder, train=mb.Dataset.of(x[rows], y[rows]))).add_vectors(
        x[:3000], range(3000)
    )
    found = np.array([[int(match.id) for match in own] for own in index.search_many(x[3000:])])
    exact = np.argsort(-x[3000:] @ unit_rows(x[:3000]).T)[:, :10]
    ours, cosine = ((y[own] == y[3000:, None]).mean(axis=1) for own in (found, exact))
    is_known = y[3000:] < 20
    assert ours[is_known].mean() > cosine[is_known].mean() + 0.05
    assert ours[~is_known].mean() > 0.8 * cosine[~is_known].mean()
