"""Validation and encoding of class labels and sample weights."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mpesr import PrunedTreeClassifier, TooLargeError

X = [[0], [1], [2]]


@pytest.mark.parametrize(
    "y",
    [
        ["b", "a", "b"],
        np.array([True, False, True]),
        np.array([127, -128, 127], np.int8),
        np.array([2**64 - 1, 2**64 - 2, 2**64 - 1], np.uint64),
        np.array([2.0, -1e9, 2.0]),
        pd.Series(["b", "a", "b"], dtype=pd.CategoricalDtype(["z", "b", "a"])),
        pd.Series([5, 3, 5], dtype="Int64"),
        pl.Series(["b", "a", "b"]),
        pl.Series([5, 3, 5]),
    ],
    ids=repr,
)
def test_predict_returns_original_labels(y):
    model = PrunedTreeClassifier(3).fit(X, y)
    assert model.predict(X).tolist() == list(y)
    assert model.classes_.tolist() == sorted(set(y))


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([0.5, 1, 2], None, "continuous"),
        (["a", None, "b"], None, "missing label"),
        (["a", np.nan, "b"], None, "missing label"),
        (pl.Series(["a", None, "b"]), None, "missing label"),
        (["a", 1, "b"], None, "mixes"),
        (np.zeros((3, 2)), None, "1d"),
        ([0, 1, 0], [1, -1, 1], "negative"),
        ([0, 1, 0], [1, np.nan, 1], "NaN"),
        ([0, 1, 0], [0, 0, 0], "zero"),
        ([0, 1, 0], [1, 1], "shape"),
    ],
)
def test_fit_rejects_invalid_labels_and_weights(y, weights, message):
    with pytest.raises(ValueError, match=message):
        PrunedTreeClassifier().fit(X, y, weights)


def test_fit_rejects_too_many_classes():
    with pytest.raises(TooLargeError, match="1,000,000"):
        PrunedTreeClassifier().fit(np.zeros((10**6, 1)), np.arange(10**6))
