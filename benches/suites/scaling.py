"""Each default fit at a base size, at ten times the rows, and at ten times the columns."""

from functools import partial

import numpy as np

import mpesr
from benches.case import Case, Trial


def create_fit_trial(model, n_rows, n_features):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), np.float32)
    y = np.digitize(X[:, 0] + X[:, 1] ** 2 + rng.normal(size=n_rows), [0.3, 1.5])
    return Trial(partial(model.fit, X, y))


def generate_cases():
    for model, n_rows, n_features in [
        (mpesr.PrunedTreeClassifier(), 10_000, 40),
        (mpesr.PrunedTreeRegressor(), 10_000, 40),
        (mpesr.MIProjection(), 10_000, 40),
        (mpesr.MIFeatureSelector(), 10_000, 40),
        (mpesr.MIDiscretizer(), 10_000, 40),
        (mpesr.WaveletPacketFeatures(), 2000, 2048),
    ]:
        shapes = [(n_rows, n_features), (10 * n_rows, n_features), (n_rows, 10 * n_features)]
        yield Case(
            repr(model),
            tuple,
            {
                "{:,} rows × {:,} columns".format(*shape): partial(create_fit_trial, model, *shape)
                for shape in shapes
            },
        )
