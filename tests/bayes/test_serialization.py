import copy
import pickle

import numpy as np
import pytest

import mpesr
from mpesr import bayes
from mpesr._serialization.state import from_state, to_state

GAUSSIAN = bayes.GaussianModel([0.4, 0.6], [[0, 0], [1, 2]], [np.eye(2), 2 * np.eye(2)])
DISCRETE = bayes.DiscreteModel.from_data([["a", 1], ["b", 1], ["a", 2]], ["no", "yes", "yes"])
TRADEOFF = bayes.tradeoff(GAUSSIAN, GAUSSIAN)


@pytest.mark.parametrize(
    "record", [GAUSSIAN, DISCRETE, TRADEOFF], ids=lambda value: type(value).__name__
)
def test_round_trip_preserves_fields(record, tmp_path):
    path = tmp_path / "record.mpesr"
    mpesr.save(record, path)
    for restored in (mpesr.load(path), pickle.loads(pickle.dumps(record)), copy.deepcopy(record)):
        assert type(restored) is type(record)
        np.testing.assert_equal(to_state(restored), to_state(record))


@pytest.mark.parametrize(
    "value",
    [GAUSSIAN, DISCRETE, TRADEOFF, bayes.Estimate(0.25, 0.01), bayes.ErrorBounds(0.1, 0.2)],
    ids=lambda value: type(value).__name__,
)
def test_pickle_names_no_private_module(value):
    payload = pickle.dumps(value)
    assert b"mpesr._" not in payload
    assert b"mpesr.bayes._" not in payload
    assert repr(pickle.loads(payload)) == repr(value)


@pytest.mark.parametrize(
    ("record", "overrides", "message"),
    [
        (GAUSSIAN, {"classes": np.arange(3)}, "classes has shape"),
        (GAUSSIAN, {"covariances": np.eye(2)[None]}, "covariances has shape"),
        (GAUSSIAN, {"covariances": np.ones((2, 2, 2))}, "not positive definite"),
        (GAUSSIAN, {"means": np.zeros(2)}, "'means'.*wrong type"),
        (DISCRETE, {"cells": [0]}, "joint must have shape"),
        (DISCRETE, {"priors": np.ones(2)}, "priors must sum to 1"),
        (TRADEOFF, {"plugin_error": np.zeros(3)}, "plugin_error has shape"),
        (TRADEOFF, {"sizes": np.arange(0)}, "sizes is empty"),
    ],
)
def test_inconsistent_state_raises(record, overrides, message):
    tag, fields = to_state(record)
    with pytest.raises(ValueError, match=message):
        from_state(tag, fields | overrides)
