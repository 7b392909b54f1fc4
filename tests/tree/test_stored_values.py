"""The training values that a stored tree contains."""

import io
import pickle
import zipfile
from copy import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import mpesr
from mpesr import PrunedTreeClassifier, PrunedTreeRegressor

EMAILS = [f"user{index:04}@example.org" for index in range(200)]


@pytest.fixture
def store_model(tmp_path):
    """Return a function that gives the uncompressed bytes and the loaded copy, for each format."""

    def serialize_model(model):
        mpesr.save(model, tmp_path / "model")
        with zipfile.ZipFile(io.BytesIO((tmp_path / "model").read_bytes())) as archive:
            saved = b"".join(map(archive.read, archive.namelist()))
        pickled = pickle.dumps(model)
        return [(saved, mpesr.load(tmp_path / "model")), (pickled, pickle.loads(pickled))]

    return serialize_model


def make_email_table(kind):
    values = np.random.default_rng(0).random(len(EMAILS))
    if kind == "enum":
        return pl.DataFrame({"x": values, "email": pl.Series(EMAILS, dtype=pl.Enum(EMAILS))})
    emails = EMAILS if kind == "text" else pd.Categorical(EMAILS, ordered=kind == "ordered")
    return pd.DataFrame({"x": values, "email": emails})


@pytest.mark.parametrize("kind", ["text", "categorical", "ordered", "enum"])
def test_unused_column_stores_no_category(store_model, kind):
    X = make_email_table(kind)
    model = PrunedTreeClassifier(2).fit(X, X["x"] > 0.5)
    assert all(EMAILS[7].encode() in content for content, _ in store_model(model))
    for source in (model.compact(), model.tree_, model.full_tree_.prune(n_leaves=2)):
        for content, loaded in store_model(source):
            assert b"example.org" not in content
            assert_array_equal(loaded.predict(X), model.predict(X))
            assert_array_equal(loaded.to_sklearn().predict(X), model.predict(X))
            assert getattr(loaded, "tree_", loaded).to_text() == model.tree_.to_text()
            invalid = pd.DataFrame({"x": [0.1], "email": [3.5]})
            if isinstance(loaded, PrunedTreeClassifier):
                # An estimator does not read the columns that its tree does not use.
                assert loaded.predict(invalid).tolist() == [False]
            else:
                with pytest.raises(ValueError, match="text values"):
                    loaded.predict(invalid)


def test_used_column_stores_only_left_categories(store_model):
    X = pd.DataFrame({"email": EMAILS[:20] * 10})
    model = PrunedTreeClassifier(2).fit(X, X["email"].isin(EMAILS[5:7]))
    assert model.tree_.left_categories(0) == EMAILS[5:7]
    for source in (model.compact(), model.tree_):
        for content, loaded in store_model(source):
            assert [email for email in EMAILS if email.encode() in content] == EMAILS[5:7]
            assert_array_equal(loaded.predict(X), model.predict(X))


def test_used_ordered_column_keeps_its_order():
    X = make_email_table("ordered")[["email"]]
    y = np.arange(len(X)) > 60
    assert_array_equal(PrunedTreeClassifier(2).fit(X, y).compact().predict(X), y)


@pytest.mark.parametrize("seed", range(12))
def test_dropping_categories_preserves_text_and_routing(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.choice(list("abcdefghijk"), 150) for name in "uvw"})
    full_tree = PrunedTreeRegressor(1).fit(X, rng.standard_cauchy(150)).full_tree_
    prunings = {size: full_tree.prune(n_leaves=size) for size in range(1, 12)}
    monkeypatch.setattr("mpesr.tree._decision_tree.drop_unused_categories", lambda tree, **_: tree)
    for size, actual in prunings.items():
        expected = full_tree.prune(n_leaves=size)
        assert expected.schema is full_tree.schema
        assert (actual.to_text(), actual.rules()) == (expected.to_text(), expected.rules())
        assert_array_equal(actual.apply(X), expected.apply(X))


def test_compacted_tree_stores_no_neighbors(store_model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3))
    model = PrunedTreeRegressor(20).fit(X, rng.normal(size=100))
    assert any(value.tobytes() in pickle.dumps(model.tree_) for value in X.flat)
    for content, loaded in store_model(model.compact().compact()):
        assert not any(value.tobytes() in content for value in X.flat)
        assert loaded.tree_.to_text() == model.tree_.to_text()
        assert loaded.tree_.prune(n_leaves=5).rules() == model.tree_.prune(n_leaves=5).rules()
        assert_array_equal(loaded.to_sklearn().tree_.threshold, model.to_sklearn().tree_.threshold)


@pytest.mark.parametrize("indices", [[], [1, 0, 2], [0, 1], [0, 1, 999], [0, -1, 1], [0, 0, 0]])
def test_invalid_node_indices_raise_on_load(iris, tmp_path, indices):
    model = PrunedTreeClassifier(3).fit(*iris)
    pruning = replace(model._fit_result.model, node_indices=np.array(indices, np.int64))
    model._fit_result = replace(model._fit_result, model=pruning)
    mpesr.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="damaged"):
        mpesr.load(tmp_path / "model")
