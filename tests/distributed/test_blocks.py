"""Fits on Dask arrays, compared with fits in memory."""

import os
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

import mpesr
from benches.data import make_waveform
from mpesr._base.execution import get_context
from mpesr._distributed.dataset import DistributedDataset, DistributedOptions

X, CLASS_INDICES = make_waveform(3000)
X, Y = X[:, 4:12].round(1), np.array(["a", "b", "c"])[CLASS_INDICES]
WEIGHTS = np.random.default_rng(0).integers(0, 4, 3000)
X_DASK = da.from_array(X, chunks=((700, 0, 1, 1299, 1000), (3, 5)))
ESTIMATORS = [
    mpesr.PrunedTreeClassifier(cv=3),
    mpesr.PrunedTreeClassifier(
        cv=3, risk="entropy", class_weight={"a": 2}, categorical_features=[0]
    ),
    mpesr.PrunedTreeRegressor(cv=3, min_samples_leaf=5),
    mpesr.MIProjection(max_components=3),
    mpesr.MIFeatureSelector(objective="fisher"),
    mpesr.MIDiscretizer(categorical_features=[1], min_bin_size=20),
]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def _use_synchronous_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


def get_fold_indices(n_folds, groups=None):
    """Return the fold of each row in a Dask fit with random_state=0."""
    options = DistributedOptions(n_folds, has_classes=True, samples=True)
    return DistributedDataset(
        (X_DASK, Y, None, groups), options, 0, get_context()
    ).sample.fold_indices


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_distributed_fit_matches_in_memory_fit(estimator, weights, client):
    y = CLASS_INDICES if isinstance(estimator, mpesr.PrunedTreeRegressor) else Y
    splitter = PredefinedSplit(get_fold_indices(5 if estimator.cv == "auto" else estimator.cv))
    in_memory_model = clone(estimator).set_params(cv=splitter).fit(X, y, weights)
    with client.as_current(), dask.config.set(scheduler="distributed"):
        dask_model = clone(estimator).fit(X_DASK, da.from_array(y, chunks=500), weights)
        for method in ("predict", "predict_proba", "transform", "apply"):
            if hasattr(in_memory_model, method):
                actual, expected = (
                    getattr(dask_model, method)(X_DASK),
                    getattr(in_memory_model, method)(X),
                )
                assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
                assert actual.compute() == (
                    pytest.approx(expected, abs=1e-6)
                    if expected.dtype == float
                    else pytest.approx(expected)
                )
        if hasattr(in_memory_model, "score"):
            assert dask_model.score(X_DASK, y, weights) == pytest.approx(
                in_memory_model.score(X, y, weights)
            )
    for name, column in in_memory_model.frontier_.to_dict().items():
        # On Dask, cuts are restricted to candidates from all rows, so a fold's cuts can differ.
        assert getattr(dask_model.frontier_, name) == pytest.approx(
            column, rel=2e-3 if hasattr(in_memory_model, "cuts_") else 1e-6
        )


def test_tree_grown_on_sample_has_statistics_of_all_rows():
    with dask.config.set({"mpesr.sample_rows": 300}):
        models = [
            mpesr.PrunedTreeClassifier(risk="error").fit(X_DASK.rechunk(chunk_size), Y)
            for chunk_size in (170, 2000)
        ]
    tree = models[0].full_tree_
    assert models[0].n_sampled_rows_ == 300
    assert np.array_equal(
        tree.n_rows[tree.left < 0],
        np.bincount(tree.apply(X))[tree.left[: tree.apply(X).max() + 1] < 0],
    )
    assert tree.total_risk == pytest.approx(np.mean(tree.predict(X) != Y))
    assert np.array_equal(models[0].frontier_.cv_loss, models[1].frontier_.cv_loss)


def test_moments_and_bin_counts_use_all_rows():
    with dask.config.set({"mpesr.sample_rows": 100}):
        projection, discretizer = (
            estimator.fit(X_DASK, Y)
            for estimator in (mpesr.MIProjection(2, objective="pairwise"), mpesr.MIDiscretizer(4))
        )
    actual, expected = (
        model._get_fit().candidates.moments for model in (projection, clone(projection).fit(X, Y))
    )
    for name in ("weights", "counts", "means", "scatter"):
        assert getattr(actual, name) == pytest.approx(getattr(expected, name), rel=1e-10)
    assert discretizer.information_ == pytest.approx(
        [mpesr.info.mutual_information(column, Y) for column in discretizer.transform(X).T]
    )
    assert not discretizer.exact_.any()


def test_fit_accepts_pandas_labels():
    model = mpesr.MIProjection(2, objective="fisher").fit(X_DASK, pd.Series(Y))
    assert model.score(X_DASK, pd.Series(Y)) == pytest.approx(clone(model).fit(X, Y).score(X, Y))


def test_each_group_is_in_one_fold():
    groups = np.arange(3000) // 7
    fold_indices = get_fold_indices(4, groups)
    assert len(set(zip(groups, fold_indices, strict=True))) == len(set(groups))
    assert set(fold_indices) == {0, 1, 2, 3}


@pytest.mark.filterwarnings("ignore")
def test_result_is_unchanged_by_worker_failure(client, tmp_path):
    marker_path = str(tmp_path / "worker_exited")

    def exit_worker_once(block, block_id=None):
        if block_id[0] == 7 and not Path(marker_path).exists():
            Path(marker_path).touch()
            os._exit(1)
        return block

    rechunked = X_DASK.rechunk((300, -1))
    with client.as_current(), dask.config.set(scheduler="distributed"):
        expected, actual = (
            mpesr.MIProjection(max_components=2).fit(array, Y)
            for array in (rechunked, rechunked.map_blocks(exit_worker_once, meta=X[:0]))
        )
    # Closing the cluster can hang while the replacement is still starting.
    client.wait_for_workers(2, timeout=120)
    assert Path(marker_path).exists()
    assert np.array_equal(expected.frontier_.cv_loss, actual.frontier_.cv_loss)
    assert np.array_equal(expected.components_, actual.components_)


def test_predict_and_transform_return_dask_arrays():
    def raise_if_computed(block):
        raise AssertionError("computed")

    signals = np.stack([X, X], axis=1)
    transformer = mpesr.WaveletPacketFeatures(2).fit(signals, Y)
    predictions = (
        mpesr.MIProjection(2).fit(X, Y).predict(X_DASK.map_blocks(raise_if_computed, meta=X[:0]))
    )
    assert isinstance(predictions, da.Array)
    assert predictions.shape == (3000,)
    assert np.array_equal(
        transformer.transform(da.from_array(signals, chunks=(999, 1, 4))).compute(),
        transformer.transform(signals),
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mpesr.WaveletPacketFeatures().fit(X_DASK, Y), "fits in memory"),
        (lambda: mpesr.info.histogram(X_DASK), "x is a lazy Array"),
        (lambda: mpesr.MIProjection().fit(X, da.from_array(Y)), "y is a lazy Array"),
        (
            lambda: mpesr.MIProjection(1).set_output(transform="pandas").fit_transform(X_DASK, Y),
            "would gather",
        ),
        (lambda: mpesr.MIProjection().fit(X_DASK[X_DASK[:, 0] > 0], Y), "compute_chunk_sizes"),
        (
            lambda: mpesr.MIProjection(cv=PredefinedSplit([0, 1])).fit(X_DASK, Y),
            "cv, for a Dask array, must be an integer",
        ),
        (lambda: mpesr.MIProjection().fit(X_DASK, Y[1:]), r"y must have shape \(3000,\)"),
        (
            lambda: mpesr.MIProjection(1, objective="fisher").fit(X_DASK * np.nan, Y),
            "column 0 of X contains NaN",
        ),
    ],
)
def test_unsupported_dask_input_raises(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
