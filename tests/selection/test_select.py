import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import mpesr
from mpesr.gaussian import PlugInClassifier

X, Y = load_wine(return_X_y=True)


def test_cv_loss_equals_refits():
    folds = StratifiedKFold(4)
    selection = mpesr.select(
        (PCA(k) for k in (5, 1, 3)),
        X,
        Y,
        size=lambda pca: pca.n_components_,
        cv=folds,
        scoring="log_loss",
    )
    pipelines = [make_pipeline(PCA(k), PlugInClassifier()) for k in (1, 3, 5)]
    expected = [
        log_loss(Y, cross_val_predict(each, X, Y, cv=folds, method="predict_proba"))
        for each in pipelines
    ]
    assert selection.frontier_.sizes.tolist() == [1, 3, 5]
    assert selection.frontier_.cv_loss == pytest.approx(expected)
    assert selection.best_estimator_[0].n_components == selection.frontier_.best_size
    assert selection.resize(3).predict_proba(X) == pytest.approx(
        pipelines[1].fit(X, Y).predict_proba(X)
    )


def test_keeps_the_best_candidate_of_each_size():
    frame, labels = pd.DataFrame(X).add_prefix("x"), np.array(list("abc"))[Y]
    candidates = [PCA(2), SelectKBest(k=2), "passthrough"]
    selection = mpesr.select(
        candidates,
        frame,
        labels,
        size=[2, 2, 13],
        classifier=RidgeClassifier(),
        sample_weight=1 + Y,
    )
    assert selection.resize(2).best_index_ == 1
    assert selection.resize(13).score(frame, labels) > 0.95
    assert not hasattr(selection, "predict_proba")
    assert not hasattr(candidates[0], "components_")
    with pytest.raises(ValueError, match="not on the frontier"):
        selection.resize(3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": [1, 2]}, "an entry for each of the 1"),
        ({"size": [0.5]}, "each size must be an integer"),
        ({"size": [1], "classifier": RidgeClassifier(), "scoring": "brier"}, "predict_proba"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        mpesr.select([PCA(1)], X, Y, **arguments)


def test_n_jobs_reaches_the_steps(monkeypatch):
    requested = set()
    monkeypatch.setattr(
        "mpesr._base.execution.get_thread_count", lambda n_jobs: requested.add(n_jobs) or 1
    )
    mpesr.select([mpesr.MIProjection(2), "passthrough"], X, Y, size=[2, 13], n_jobs=3)
    assert requested == {3}


@pytest.mark.parametrize(("size", "names"), [(1, ["pca0"]), (13, list("abcdefghijklm"))])
def test_output_feature_names(size, names):
    frame = pd.DataFrame(X, columns=list("abcdefghijklm"))
    selection = mpesr.select([PCA(1), "passthrough"], frame, Y, size=[1, 13]).resize(size)
    assert selection.set_output(transform="pandas").transform(frame).columns.tolist() == names
    assert selection.n_features_in_ == 13


@pytest.mark.parametrize(
    "container", [np.ndarray.tolist, pl.DataFrame, sparse.coo_array, pd.DataFrame]
)
def test_any_container_gives_the_same_frontier(container):
    def compute_losses(table):
        return mpesr.select([MaxAbsScaler()], table, Y, size=[13]).frontier_.cv_loss

    assert compute_losses(container(X)) == pytest.approx(compute_losses(X))
