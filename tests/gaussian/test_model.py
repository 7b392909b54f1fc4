"""Validation of stored models, and the migration of class moments from format 1."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import mpesr
from mpesr._serialization import from_state, to_state

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "files" / "format-1"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"means": np.zeros((2, 2))}, r"means has shape \(2, 2\); expected \(3, 2\)"),
        ({"means": np.zeros((3, 2), np.float32)}, "'means' .* has the wrong type"),
        ({"covariances": np.zeros((2, 2, 2))}, "covariances has shape"),
        ({"center": np.zeros(3)}, "components has shape"),
        ({"columns": np.arange(2)}, "exactly one of components and columns"),
        ({"objective": "nca"}, "objective must be one of"),
    ],
)
def test_inconsistent_model_raises_value_error(changes, message, iris):
    tag, fields = to_state(mpesr.MIProjection(2, objective="pairwise").fit(*iris)._get_fit().model)
    with pytest.raises(ValueError, match=message):
        from_state(tag, fields | changes)


@pytest.mark.parametrize("suffix", [".mpesr", ".pickle"])
def test_partial_fit_continues_format_1_model(suffix):
    path = (FORMAT_1_DIRECTORY / "projection").with_suffix(suffix)
    model = mpesr.load(path) if suffix == ".mpesr" else pickle.loads(path.read_bytes())
    # The fixture was fitted on the first 60 rows.
    X = np.sin(np.arange(1, 801.0) ** 2).reshape(100, 8)
    y = np.array(["low", "high"])[(X[:, 0] + X[:, 1] / 2 > 0).astype(int)]
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_allclose(model.partial_fit(X[60:], y[60:]).predict_proba(X), expected, atol=1e-5)
