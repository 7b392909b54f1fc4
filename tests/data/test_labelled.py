"""Labelled arguments are paired by label in every function that takes them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mpesr
from mpesr import bayes, info

RNG = np.random.default_rng(0)
CODES = RNG.choice(3, 200, p=[0.2, 0.3, 0.5])
Y = pd.Series(np.array(["a", "b", "c"])[CODES])
FRAME = pd.DataFrame(RNG.normal(size=(200, 3)) + CODES[:, None] * [1, 0, 0.5], columns=list("uvw"))
CELLS = (FRAME > 0.5).astype(int)
LOSS = np.array([[0, 1, 9], [3, 0, 1], [1, 5, 0]])
PRIOR_GETTERS = {
    "projection": lambda y, priors: mpesr.MIProjection(1, priors=priors).fit(FRAME, y).priors_,
    "selector": lambda y, priors: mpesr.MIFeatureSelector(1, priors=priors).fit(FRAME, y).priors_,
    "gaussian": lambda y, priors: bayes.GaussianModel.from_data(FRAME, y, priors).priors,
    "discrete": lambda y, priors: bayes.DiscreteModel.from_data(CELLS, y, priors).priors,
}


def fit_tree(y=Y, **parameters):
    return mpesr.PrunedTreeClassifier(6, **parameters).fit(FRAME, y)


def assert_same_tree(actual, expected):
    assert_array_equal(actual.predict(FRAME), expected.predict(FRAME))
    assert_allclose(actual.frontier_.risk, expected.frontier_.risk)


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
@pytest.mark.parametrize("labels", [["a", "b", "c"], [2, 0, 1], [1.5, None, 2.5]])
def test_value_counts_are_paired_by_label(series, labels):
    def count_values(counts):
        column = series([x for x, n in zip(labels, counts, strict=True) for _ in range(n)])
        return column.value_counts(**{"dropna": False} if series is pd.Series else {})

    p, q = count_values([3, 1, 0]), count_values([1, 4, 2])
    assert info.kl_divergence(p, q) == pytest.approx(info.kl_divergence([3, 1, 0], [1, 4, 2]))
    assert info.kl_divergence(q, p) == np.inf
    expected = info.kl_divergence([2, 5, 3], [4, 2, 1])
    assert info.kl_divergence(q, p, smoothing=1) == pytest.approx(expected)
    assert info.entropy(p) == pytest.approx(info.entropy([3, 1]))


def test_default_index_is_positional_unless_it_matches_the_labels():
    p = pd.Series([3, 1])
    assert info.kl_divergence(p, pd.Series({"z": 3, "y": 1})) == 0
    assert info.kl_divergence(p, {1: 1, 0: 3}) == 0
    assert info.kl_divergence([3, 1], pd.Series({1: 3, 0: 1})) == 0
    with pytest.raises(ValueError, match="2 bins but q has 3"):
        info.kl_divergence(p, pd.Series([1, 1, 1]))


def test_frames_of_histograms_are_paired_on_both_axes():
    p = pd.DataFrame([[1, 2, 3], [6, 1, 1]], ["r", "s"], list("abc"))
    q = p.iloc[::-1, ::-1]
    for axis in (0, -1, None):
        assert_allclose(info.kl_divergence(p, q, axis=axis), 0, atol=1e-15)
    assert_allclose(info.kl_divergence(p, q.loc["r"]), info.kl_divergence(p.values, [1, 2, 3]))
    assert_allclose(info.pairwise_kl(p, q), info.pairwise_kl(p.values, p.values[::-1]))
    with pytest.raises(ValueError, match="p has no entry for the label 't'"):
        info.kl_divergence(p, q.rename(index={"s": "t"}))


@pytest.mark.parametrize(
    ("q", "message"),
    [({"1": 1, "2": 1}, "label '1' of type text"), (pd.Series(1, [2, 2]), "2 more than once")],
)
def test_invalid_bin_labels_raise(q, message):
    with pytest.raises(ValueError, match=message):
        info.kl_divergence({1: 1, 2: 1}, q)


def test_features_are_paired_by_name():
    other = FRAME[:100] * 2
    reordered = other[["w", "u", "v"]]
    for function in (info.gaussian_kl, info.gaussian_bhattacharyya):
        arguments = [FRAME.mean(), FRAME.cov(), other.mean(), other.cov()]
        expected = function(*(each.to_numpy() for each in arguments))
        assert function(*arguments[:2], reordered.mean(), reordered.cov()) == pytest.approx(
            expected
        )
    expected = info.histogram_kl(FRAME.values, other.values, 3, smoothing=1)
    assert info.histogram_kl(FRAME, reordered, 3, smoothing=1) == expected
    with pytest.raises(ValueError, match="label 'z'"):
        info.histogram_kl(FRAME, other.assign(z=1))


@pytest.mark.parametrize("get_priors", PRIOR_GETTERS.values(), ids=PRIOR_GETTERS)
def test_priors_are_read_by_label(get_priors):
    assert_allclose(get_priors(Y, Y.value_counts(normalize=True)), np.bincount(CODES) / 200)
    assert_allclose(get_priors(Y, {"c": 0.75, "a": 0.25, "z": 0}), [0.25, 0, 0.75])
    assert_allclose(get_priors(CODES + 1, pd.Series([0.5, 0.3, 0.2])), [0.5, 0.3, 0.2])
    with pytest.raises(ValueError, match="label 'z'"):
        get_priors(Y, {"a": 0.5, "z": 0.5})
    with pytest.raises(ValueError, match="label 'c'"):
        get_priors(Y, {"a": 0.5, "b": 0.2})


def test_priors_are_paired_with_means_and_row_counts():
    priors = {"c": 0.5, "a": 0.2, "b": 0.3}
    covariance = FRAME.cov()
    model = bayes.GaussianModel(priors, FRAME.groupby(Y).mean(), covariance.iloc[::-1, ::-1])
    assert_allclose(model.priors, [0.2, 0.3, 0.5])
    assert_allclose(model.covariances[0], covariance)
    assert bayes.expected_estimation_bound(Y.value_counts(), 2, priors) == pytest.approx(
        bayes.expected_estimation_bound(np.bincount(CODES), 2, [0.2, 0.3, 0.5])
    )


def test_loss_frame_is_read_by_label():
    frame, expected = pd.DataFrame(LOSS, list("abc"), list("abc")), fit_tree(loss=LOSS)
    for loss in (
        frame.iloc[[2, 0, 1], ::-1],
        frame.reindex(index=list("zabc"), columns=list("abzc"), fill_value=1),
        frame.stack(),
        pl.DataFrame(LOSS[::-1, ::-1], list("cba"), orient="row"),
        pd.DataFrame(LOSS),
    ):
        assert_same_tree(fit_tree(loss=loss), expected)
    with pytest.raises(ValueError, match="loss has no entry for the label 'b'"):
        fit_tree(loss=frame.drop(index="b"))


def test_loss_dict_may_name_an_absent_class():
    y = CODES % 2
    assert_same_tree(fit_tree(y, loss={(1, 0): 3, (2, 0): 5}), fit_tree(y, loss=[[0, 1], [3, 0]]))
    with pytest.raises(ValueError, match="label 2"):
        fit_tree(y, loss={(2, 0): 5})
    with pytest.raises(ValueError, match="label '1' of type text"):
        fit_tree(y, loss={(1, 0): 3, ("1", "0"): 5})


def test_class_weight_series_is_read_by_label():
    expected = fit_tree(class_weight={"a": 7, "b": 2, "c": 1})
    for class_weight in (pd.Series({"b": 2, "a": 7}), pd.Series([7, 2, 1])):
        assert_same_tree(fit_tree(class_weight=class_weight), expected)
    with pytest.raises(ValueError, match="label 'z'"):
        fit_tree(class_weight=pd.Series({"z": 2}))


@pytest.mark.parametrize(("cls", "X"), [(bayes.GaussianModel, FRAME), (bayes.DiscreteModel, CELLS)])
def test_bayes_models_check_column_names(cls, X, tmp_path):
    fitted, reordered = cls.from_data(X, Y), X[["w", "u", "v"]]
    mpesr.save(fitted, tmp_path / "model.mpesr")
    for model in (fitted, pickle.loads(pickle.dumps(fitted)), mpesr.load(tmp_path / "model.mpesr")):
        assert model.feature_names == ["u", "v", "w"]
        assert_array_equal(model.predict(X.to_numpy()), fitted.predict(X))
        for predict in (model.predict, model.predict_proba):
            with pytest.raises(ValueError, match="order"):
                predict(reordered)
    with pytest.raises(ValueError, match="true has the columns"):
        bayes.plugin_error(fitted, cls.from_data(reordered, Y))
